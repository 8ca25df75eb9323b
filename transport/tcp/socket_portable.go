//go:build !linux || tutti_portable

package tcp

import (
	"errors"
	"net"

	"github.com/tutti-go/tutti/transport/internal/stream"
)

func newSocket(*net.TCPConn) (stream.Pipe, error) { return nil, errors.ErrUnsupported }
