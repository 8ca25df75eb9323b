package nccl

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

const (
	// watchEvery is the watchdogs' period. They have to poll, since NCCL tells of an error only when it is asked.
	watchEvery = 2 * time.Millisecond

	// newsTime bounds the wait for the news of a failure that NCCL has noticed first.
	newsTime = time.Second

	// flushTime bounds the wait for NCCL to deliver what this rank's kernels have left in its buffers.
	flushTime = time.Second
)

// watch calls look until it returns a failure, or stop is closed. After a failure the group has broken, and NCCL is aborted.
func (n *communicator) watch(stop <-chan struct{}, look func() error) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		if err := look(); err != nil {
			n.fail(err)
			return
		}
	}
}

// checkRanks returns a failure that the group or NCCL knows of. It does not ask the driver, since a
// launch that waits for room in the GPU's queue could hold that up.
func (n *communicator) checkRanks() error {
	n.caller.Watch(n.group)
	return cmp.Or(n.err(), n.parent.check(), n.child.check())
}

// checkGPU notes the kernels that have succeeded, and returns a failure that the driver knows of.
func (n *communicator) checkGPU() error {
	n.progress.confirm(n.err)
	_, err := gpu.Get(n.gpu, n.progress.drained)
	return err
}

// fail breaks the group for a failure that no call reports, unless it has broken already, and halts.
func (n *communicator) fail(err error) {
	if err = n.cause(context.Background(), err); n.group.Err() == nil {
		n.group.Abort(err)
	}
	n.halt()
}

// cause returns what is behind a failure. If that may be a peer's, it waits for the news, which names the peer.
func (n *communicator) cause(ctx context.Context, err error) error {
	for start := time.Now(); mayBeAPeers(err) && n.group.Err() == nil && ctx.Err() == nil && time.Since(start) < newsTime; {
		time.Sleep(watchEvery)
	}
	if broken := n.group.Err(); broken != nil && ctx.Err() == nil {
		return broken
	}
	return err
}

func mayBeAPeers(err error) bool {
	if e, ok := errors.AsType[*libnccl.Error](err); ok {
		return e.Result == libnccl.RemoteError || e.Result == libnccl.SystemError
	}
	return errors.Is(err, errPeerAborted) || errors.Is(err, errEnded)
}

// live has the communicators of the process that are connected and not yet freed.
var live sync.Map // *communicator → nil

// halt returns once no kernel can touch this rank's memory. The group must have broken. Ranks in one process
// store straight to each other's buffers, so it aborts the kernels of all those.
func (n *communicator) halt() {
	for key := range live.Range {
		if sibling := key.(*communicator); sibling.id == n.id {
			sibling.abort()
		}
	}
	// These fail only if the GPU's context is broken, and then nothing runs in it.
	ctx := context.Background()
	_ = n.turn.take(ctx)
	for _, s := range n.interrupted {
		_, _ = gpu.Get(n.gpu, func() (uint64, error) { return n.progress.mark(s) })
	}
	n.interrupted = nil
	n.turn.end()
	_ = n.gpu.Await(ctx, n.progress.drained)
}

// abort ends NCCL's calls and kernels. Only the first call does anything, and the others wait for it.
func (n *communicator) abort() {
	n.ending.Lock()
	defer n.ending.Unlock()
	for _, h := range []*handle{&n.parent, &n.child} {
		if c := h.detach(); c != nil {
			n.alarm.raise()
			_ = n.gpu.Do(c.Abort) // the failure that led here is the one to report
		}
	}
}

// destroy ends a communicator whose kernels are done. NCCL may then wait for the host's other ranks to do
// the same, which it is left to do by itself.
func (n *communicator) destroy() error {
	n.ending.Lock()
	defer n.ending.Unlock()
	parent := n.parent.detach()
	if parent == nil {
		return nil
	}
	child := n.child.detach()
	done := make(chan error, 1)
	go func() { done <- errors.Join(n.gpu.Do(child.Destroy), n.gpu.Do(parent.Destroy)) }()
	select {
	case err := <-done:
		return err
	case <-time.After(flushTime):
		return nil
	}
}

// free frees all but NCCL's communicator, which must have ended.
func (n *communicator) free() error {
	live.Delete(n)
	err := n.gpu.Do(n.progress.free)
	if n.stream != 0 {
		err = errors.Join(err, n.gpu.Do(n.stream.Destroy))
	}
	return errors.Join(err, n.alarm.free())
}
