//go:build unix

package launch

import (
	"errors"
	"os"
	"syscall"
)

// readBuffered reads what the kernel already holds for f, whatever f's deadline.
func readBuffered(f *os.File, p []byte) (n int, err error) {
	err = control(f, func(fd int) (err error) {
		n, err = syscall.Read(fd, p)
		return err
	})
	return max(n, 0), err
}

// control calls fn with f's descriptor. Unlike Fd, it leaves f in non-blocking mode.
func control(f *os.File, fn func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var fnErr error
	err = conn.Control(func(fd uintptr) { fnErr = fn(int(fd)) })
	return errors.Join(err, fnErr)
}
