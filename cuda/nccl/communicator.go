package nccl

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/cuda/internal/gpucomm"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// A communicator is one rank's side of NCCL's, for use by several goroutines.
//
// NCCL can be aborted only while no call is inside it. A communicator that does not block never holds a call, but
// starts a thread for each, which takes ten times as long as the launch. So there are two. The parent does not block,
// which lets set-up be cancelled. It makes the child, which blocks and carries all calls. They share their resources,
// and with those the flag that an abort sets. So the parent's abort ends a call that waits inside the child.
type communicator struct {
	gpu    *gpu.GPU
	group  *group.Group
	id     libnccl.ID
	stream driver.Stream // for calls that block

	parent, child handle
	ending        sync.Mutex // held for an abort

	alarm    alarm
	progress progress

	turn        *turn
	caller      gpucomm.Caller  // the holder of that, while it launches
	interrupted []driver.Stream // of launches that have failed; the turn guards it
}

var errPeerAborted = errors.New("a rank of this host has aborted NCCL")

// allocate gets what the communicator needs of the driver. If it fails, free frees what it has got.
func (n *communicator) allocate() error {
	return n.gpu.Do(func() (err error) {
		if n.stream, err = driver.NewStream(); err != nil {
			return err
		}
		return n.progress.allocate(n.gpu)
	})
}

// err returns why the results of kernels that have ended cannot be trusted, or nil.
func (n *communicator) err() error {
	if err := n.group.Err(); err != nil || !n.alarm.raised() {
		return err
	}
	return errPeerAborted
}

// run ends the turn, which the caller has taken, once it has made some launches on a stream. It then notes
// their last kernel in the stream's ledger, or waits for it if there is none. After a failure the caller must halt.
func (n *communicator) run(ctx context.Context, s gpucomm.Stream, launches int, launch func(c *libnccl.Comm, i int) error) error {
	var kernel uint64
	err := n.caller.Queue(ctx, n.gpu, func() (err error) {
		for i := 0; i < launches && err == nil; i++ {
			err = n.child.use(func(c *libnccl.Comm) error { return launch(c, i) })
			if err == nil {
				err = n.await(ctx, n.child.idle) // at once, unless NCCL_COMM_BLOCKING is 0
			}
		}
		if err != nil {
			n.interrupted = append(n.interrupted, s.Stream)
			return err
		}
		kernel, err = n.progress.mark(s.Stream)
		return err
	})
	n.turn.end()
	switch {
	case err != nil:
		return err
	case s.Ledger == nil:
		return n.awaitKernel(ctx, kernel)
	}
	s.Ledger.Add(n, kernel)
	return nil
}

func (n *communicator) awaitKernel(ctx context.Context, kernel uint64) error {
	return n.await(ctx, func() (bool, error) { return n.progress.passed(kernel), nil })
}

// await waits until done says so, or the communicator fails.
func (n *communicator) await(ctx context.Context, done func() (bool, error)) error {
	const (
		spinTime  = 500 * time.Microsecond // covers a short kernel
		yieldTime = 20 * time.Millisecond  // a nap takes a millisecond, which from here on is little
	)
	for start := time.Now(); ; {
		finished, err := done()
		if err := cmp.Or(n.err(), err); err != nil || finished { // in this order, since an abort also finishes kernels
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		switch waited := time.Since(start); {
		case waited > yieldTime:
			time.Sleep(time.Millisecond)
		case waited > spinTime:
			runtime.Gosched()
		}
	}
}

// Succeeded implements [gpucomm.Queuer].
func (n *communicator) Succeeded(kernel uint64) bool { return kernel <= n.progress.confirm(n.err) }

// Failure implements [gpucomm.Queuer].
func (n *communicator) Failure(ctx context.Context) error {
	return n.group.Explain(ctx, n.cause(ctx, errEnded))
}
