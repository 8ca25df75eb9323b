package libnccl

import (
	"cmp"
	"unsafe"

	"github.com/tutti-go/tutti/internal/elem"
)

// A Comm is an ncclComm_t. Only one thread may use it at a time.
//
// Unless it blocks, its calls return at once and go on in a thread of NCCL's. Until [Comm.Idle] says that
// they are done, their kernels may not be on the stream yet, and no other call but [Comm.Abort] is allowed.
//
// Buffers are in the GPU's memory, counts are of elements, and a stream is a CUstream.
type Comm struct {
	library *Library
	handle  uintptr
	state   Result // where ncclCommGetAsyncError stores
}

// Join starts to make a rank's side of a communicator.
func (l *Library) Join(id ID, rank, size int, config *Config) (*Comm, error) {
	c := &Comm{library: l}
	result := l.call(commInitRank, uintptr(unsafe.Pointer(&c.handle)), uintptr(size), uintptr(rank),
		1, uintptr(unsafe.Pointer(&id)), uintptr(unsafe.Pointer(config)))
	if err := l.check(commInitRank, result); err != nil {
		_ = c.Abort() // which takes a null handle too; the first error is the one to report
		return nil, err
	}
	return c, nil
}

// Duplicate starts to make another communicator of the same ranks. This is a call on c, so it blocks only if c does.
// Once c is idle or has been aborted, the caller must end the duplicate, also after an error.
func (c *Comm) Duplicate(rank int, config *Config) (*Comm, error) {
	const color = 0
	dup := &Comm{library: c.library}
	result := c.library.call(commSplit, c.handle, color, uintptr(rank), uintptr(unsafe.Pointer(&dup.handle)), uintptr(unsafe.Pointer(config)))
	return dup, c.library.check(commSplit, result)
}

// Idle reports whether the last call has done its part on the CPU, or returns why the communicator has failed.
func (c *Comm) Idle() (bool, error) {
	if err := c.do(commGetAsyncError, c.handle, uintptr(unsafe.Pointer(&c.state))); err != nil {
		return false, err
	}
	return c.state == Success, c.library.explain("NCCL", c.state)
}

// Abort ends the communicator's calls and kernels, and frees it.
func (c *Comm) Abort() error { return c.do(commAbort, c.handle) }

// Destroy delivers what the communicator's kernels have sent, and frees it. It may wait for the host's other ranks.
func (c *Comm) Destroy() error { return c.do(commDestroy, c.handle) }

// Group launches the calls that fn makes as one, so that none of them waits for another.
func (c *Comm) Group(fn func() error) error {
	if err := c.do(groupStart); err != nil {
		return err
	}
	err := fn()
	return cmp.Or(err, c.do(groupEnd))
}

// AllReduce is ncclAllReduce.
func (c *Comm) AllReduce(dst, src []byte, count int, t Type, op Op, stream uintptr) error {
	return c.do(allReduce, elem.Address(src), elem.Address(dst), uintptr(count), uintptr(t), uintptr(op), c.handle, stream)
}

// Reduce is ncclReduce.
func (c *Comm) Reduce(dst, src []byte, count int, t Type, op Op, root int, stream uintptr) error {
	return c.do(reduceTo, elem.Address(src), elem.Address(dst), uintptr(count), uintptr(t), uintptr(op), uintptr(root), c.handle, stream)
}

// ReduceScatter is ncclReduceScatter. The count is that of dst.
func (c *Comm) ReduceScatter(dst, src []byte, count int, t Type, op Op, stream uintptr) error {
	return c.do(reduceScatter, elem.Address(src), elem.Address(dst), uintptr(count), uintptr(t), uintptr(op), c.handle, stream)
}

// Broadcast is ncclBroadcast of bytes, in place.
func (c *Comm) Broadcast(buf []byte, root int, stream uintptr) error {
	return c.do(broadcast, elem.Address(buf), elem.Address(buf), uintptr(len(buf)), uintptr(Byte), uintptr(root), c.handle, stream)
}

// AllGather is ncclAllGather of bytes.
func (c *Comm) AllGather(dst, src []byte, stream uintptr) error {
	return c.do(allGather, elem.Address(src), elem.Address(dst), uintptr(len(src)), uintptr(Byte), c.handle, stream)
}

// Send is ncclSend of bytes.
func (c *Comm) Send(src []byte, to int, stream uintptr) error {
	return c.do(send, elem.Address(src), uintptr(len(src)), uintptr(Byte), uintptr(to), c.handle, stream)
}

// Recv is ncclRecv of bytes.
func (c *Comm) Recv(dst []byte, from int, stream uintptr) error {
	return c.do(recv, elem.Address(dst), uintptr(len(dst)), uintptr(Byte), uintptr(from), c.handle, stream)
}

func (c *Comm) do(f function, args ...uintptr) error {
	return c.library.check(f, c.library.invoke(f, args...))
}
