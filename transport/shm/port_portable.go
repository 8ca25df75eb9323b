//go:build !linux || tutti_portable

package shm

import (
	"errors"

	"github.com/tutti-go/tutti/transport"
)

func (kind) Open(*transport.Local) (transport.Port, error) {
	return nil, errors.New("shared memory between processes needs Linux")
}
