//go:build !tutti_portable

package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls blocks, so they do not tell the scheduler, which would cost a tenth of a
// small message's time. Nor do they allocate, as the wrappers in package unix do.

func send(fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

func recv(fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), 0, 0, 0)
	return int(n), errno
}

// vectorCalls makes sendmsg and recvmsg calls.
type vectorCalls struct{ iovecs []unix.Iovec }

// do makes the call on the buffers of vector and then extra.
func (v *vectorCalls) do(call uintptr, fd int, vector [][]byte, extra []byte) (int, unix.Errno) {
	for _, b := range vector {
		v.add(b)
	}
	v.add(extra)
	message := unix.Msghdr{Iov: unsafe.SliceData(v.iovecs)}
	message.SetIovlen(len(v.iovecs))
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	clear(v.iovecs)
	v.iovecs = v.iovecs[:0]
	return int(n), errno
}

func (v *vectorCalls) add(b []byte) {
	if len(b) > 0 {
		iovec := unix.Iovec{Base: &b[0]}
		iovec.SetLen(len(b))
		v.iovecs = append(v.iovecs, iovec)
	}
}
