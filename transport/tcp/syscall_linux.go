//go:build !tutti_portable

package tcp

import (
	"time"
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

func (v *vectorCalls) send(fd int, vector [][]byte, flags uintptr) (int, unix.Errno) {
	v.add(vector...)
	return v.do(unix.SYS_SENDMSG, fd, flags|unix.MSG_NOSIGNAL)
}

// recv reads into the buffers of vector, and then into extra.
func (v *vectorCalls) recv(fd int, vector [][]byte, extra []byte) (int, unix.Errno) {
	v.add(vector...)
	v.add(extra)
	return v.do(unix.SYS_RECVMSG, fd, 0)
}

func (v *vectorCalls) do(call uintptr, fd int, flags uintptr) (int, unix.Errno) {
	message := unix.Msghdr{Iov: unsafe.SliceData(v.iovecs)}
	message.SetIovlen(len(v.iovecs))
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	clear(v.iovecs)
	v.iovecs = v.iovecs[:0]
	return int(n), errno
}

func (v *vectorCalls) add(vector ...[]byte) {
	for _, b := range vector {
		if len(b) > 0 {
			v.iovecs = append(v.iovecs, iovecOf(b))
		}
	}
}

func iovecOf(b []byte) unix.Iovec {
	iovec := unix.Iovec{Base: &b[0]}
	iovec.SetLen(len(b))
	return iovec
}

// vmsplice gives a pipe the first pages of b, by reference.
func vmsplice(pipe int, b []byte) (int, unix.Errno) {
	iovec := iovecOf(b)
	n, _, errno := unix.RawSyscall6(unix.SYS_VMSPLICE, uintptr(pipe), uintptr(unsafe.Pointer(&iovec)), 1, unix.SPLICE_F_NONBLOCK, 0, 0)
	return int(n), errno
}

// splice moves up to size bytes out of a pipe.
func splice(fd, pipe, size int) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SPLICE, uintptr(pipe), 0, uintptr(fd), 0, uintptr(size), unix.SPLICE_F_NONBLOCK)
	return int(n), errno
}

// writable reports whether a write would do something, if only fail.
func writable(fd int) bool {
	event, now := unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT}, unix.Timespec{}
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
	return n > 0 || errno != 0
}

// leastRoundTrip returns the shortest round trip that the kernel has lately seen on a connection.
func leastRoundTrip(fd int) (time.Duration, unix.Errno) {
	var info unix.TCPInfo
	size := uint32(unix.SizeofTCPInfo)
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.IPPROTO_TCP, unix.TCP_INFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return time.Duration(info.Min_rtt) * time.Microsecond, errno
}
