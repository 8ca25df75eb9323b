//go:build !linux || !(amd64 || arm64)

package driver

import "errors"

var errSystem = errors.New("GPUs need Linux on amd64 or arm64")

func open() error { return errSystem }

func (*function) call(...uintptr) error { return errSystem }
