//go:build !linux

package launch

import (
	"errors"
	"os"
)

// Off Linux the ranks write to pipes, which have no window.

func openPTY() (master, slave *os.File, err error) { return nil, nil, errors.ErrUnsupported }

func resize(*os.File, window) {}
