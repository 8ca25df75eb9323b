package nccl

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda/internal/gpucomm"
	"github.com/tutti-go/tutti/internal/mem/raw"
)

// A member is one rank's side of a device communicator under NCCL. It passes on what NCCL cannot do.
type member struct {
	*gpucomm.Member
	comm *comm.Comm
	nccl *communicator

	running atomic.Bool // a collective is in progress
	able    []bool      // by rank: NCCL can carry out its part of that

	calls     sync.RWMutex // held for reading by each call that may use NCCL
	closing   chan struct{}
	watchdogs sync.WaitGroup
}

func newMember(own *gpucomm.Member, c *comm.Comm, n *communicator) *member {
	m := &member{Member: own, comm: c, nccl: n, able: make([]bool, c.Size()), closing: make(chan struct{})}
	m.watchdogs.Go(func() { n.watch(m.closing, n.checkRanks) })
	m.watchdogs.Go(func() { n.watch(m.closing, n.checkGPU) })
	return m
}

// holds reports whether a buffer is empty, or a single run of the GPU's memory.
func (m *member) holds(b raw.Buffer) bool {
	return b.Len() == 0 || b.IsRun() && b.Space() == raw.Device && b.Block().Driver == m.nccl.gpu
}

// streamOf returns the stream for a call, and whether that is one of the GPU's.
func (m *member) streamOf(ctx context.Context) (_ gpucomm.Stream, ok bool) {
	if s, ordered := ctx.Value(gpucomm.StreamKey{}).(gpucomm.Stream); ordered {
		return s, s.GPU == m.nccl.gpu
	}
	return gpucomm.Stream{GPU: m.nccl.gpu, Stream: m.nccl.stream}, true
}

// Fence returns once no kernel can touch this rank's memory. The communicator must have broken.
func (m *member) Fence() {
	m.Member.Fence() // first, since it frees streams that NCCL's kernels may be queued on
	m.nccl.halt()
}

// Close implements [device.Member].
func (m *member) Close() error {
	if !m.calls.TryLock() { // a call may be waiting for other ranks
		m.comm.Abort(errors.New("it closed its device communicator during a call"))
		m.calls.Lock()
	}
	defer m.calls.Unlock()
	err := m.finishQueued()
	if failure := m.nccl.err(); failure != nil {
		m.nccl.fail(failure)
	}
	close(m.closing)
	m.watchdogs.Wait()
	return errors.Join(err, m.nccl.destroy(), m.nccl.free(), m.Member.Close())
}

// finishQueued gives the kernels that are on streams the peer timeout to finish, unless the communicator has broken.
func (m *member) finishQueued() error {
	n := m.nccl
	if m.comm.Err() != nil || n.progress.settled(n.err) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.group.Proc().Settings().PeerTimeout)
	defer cancel()
	err := n.awaitKernel(ctx, allKernels)
	if err != nil {
		err = fmt.Errorf("the device communicator was closed with calls on streams: %w", n.cause(ctx, err))
		m.comm.Abort(err)
	}
	n.progress.confirm(n.err)
	return err
}
