package nccl

import (
	"context"
	"slices"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/onesided/device"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// Run implements [device.Member]. The ranks agree on the call, and on whether NCCL can carry it out for all.
func (m *member) Run(ctx context.Context, c *device.Collective) error {
	if !m.running.CompareAndSwap(false, true) {
		return fault.Wrap(c.Kind.Verb(), group.ErrConcurrent)
	}
	defer m.running.Store(false)
	m.calls.RLock()
	defer m.calls.RUnlock()

	stream, ok := m.streamOf(ctx)
	mine := m.able[m.comm.Rank():][:1]
	mine[0] = ok && m.supports(c)
	if err := c.Agree(ctx, m.comm, elem.Bytes(m.able), elem.Bytes(mine)); err != nil {
		return err
	}
	if slices.Contains(m.able, false) {
		return m.Member.Run(ctx, c)
	}
	err := m.nccl.turn.takeForCollective(ctx)
	if err == nil {
		launches := (m.steps(c) + stepsPerLaunch - 1) / stepsPerLaunch
		err = m.nccl.run(ctx, stream, launches, func(n *libnccl.Comm, i int) error {
			return m.launch(n, c, i*stepsPerLaunch, uintptr(stream.Stream))
		})
	}
	if err == nil {
		return nil
	}
	defer m.nccl.halt()
	g := m.nccl.group
	return fault.Wrap(c.Kind.Verb(), g.GiveUpMeeting(ctx, c.Kind.String(), group.Meeting{Call: g.Calls()}, m.nccl.cause(ctx, err)))
}

// supports reports whether NCCL can carry out this rank's part of a call, if its arguments are valid.
func (m *member) supports(c *device.Collective) bool {
	elsewhere := func(b raw.Buffer) bool { return !m.holds(b) }
	if elsewhere(c.Dst) || elsewhere(c.Src) || slices.ContainsFunc(c.Dsts, elsewhere) || slices.ContainsFunc(c.Srcs, elsewhere) {
		return false
	}
	switch c.Kind {
	case call.AllReduce, call.AllReduceMany, call.Reduce, call.ReduceScatter:
		_, hasType := libnccl.TypeOf(c.Type)
		_, hasOp := libnccl.OpOf(c.Op)
		return hasType && hasOp && !m.nccl.group.Proc().Settings().Reproducible
	case call.AllToAll:
		return !device.Overlap(c.Dst, c.Src)
	}
	return true
}

// stepsPerLaunch bounds NCCL's groups. Its thread for the network has room for about 2,000 operations, and a launch that
// needs more when that thread has been aborted waits for ever.
var stepsPerLaunch = 128

// steps returns how many steps a collective has: one for each buffer of a list, or for each peer if it is made of messages.
func (m *member) steps(c *device.Collective) int {
	switch c.Kind {
	case call.AllReduceMany:
		return len(c.Dsts)
	case call.AllToAll, call.AllToAllV, call.Gather, call.Scatter:
		return m.comm.Size()
	}
	return 1
}

// launch queues as many of a collective's steps as one launch takes, from the first on.
func (m *member) launch(n *libnccl.Comm, c *device.Collective, first int, stream uintptr) error {
	end := min(first+stepsPerLaunch, m.steps(c))
	return n.Group(func() (err error) {
		for step := first; step < end && err == nil; step++ {
			err = m.enqueue(n, c, step, stream)
		}
		return err
	})
}

// enqueue makes NCCL's calls for one step of a collective.
func (m *member) enqueue(n *libnccl.Comm, c *device.Collective, step int, stream uintptr) error {
	dst, src := c.Dst.Bytes(), c.Src.Bytes()
	t, _ := libnccl.TypeOf(c.Type) // a reduction has both
	op, _ := libnccl.OpOf(c.Op)
	switch c.Kind {
	case call.AllReduce:
		return n.AllReduce(dst, src, len(src)/c.Unit, t, op, stream)
	case call.Reduce:
		return n.Reduce(dst, src, len(src)/c.Unit, t, op, c.Root, stream)
	case call.ReduceScatter:
		return n.ReduceScatter(dst, src, len(dst)/c.Unit, t, op, stream)
	case call.Broadcast:
		return n.Broadcast(dst, c.Root, stream)
	case call.AllGather:
		return n.AllGather(dst, src, stream)
	case call.AllReduceMany:
		b := c.Dsts[step].Bytes()
		return n.AllReduce(b, b, len(b)/c.Unit, t, op, stream)
	}
	return m.shift(n, c, step, stream)
}

// shift sends a block to the rank so many places on, and receives one from the rank as many places back.
func (m *member) shift(n *libnccl.Comm, c *device.Collective, places int, stream uintptr) (err error) {
	rank, size := m.comm.Rank(), m.comm.Size()
	to := (rank + places) % size
	from := (rank - places + size) % size
	_, src := m.blocks(c, to)
	dst, _ := m.blocks(c, from)
	if places == 0 && elem.Same(dst, src) {
		return nil
	}
	if len(src) > 0 {
		err = n.Send(src, to, stream)
	}
	if len(dst) > 0 && err == nil {
		err = n.Recv(dst, from, stream)
	}
	return err
}

// blocks returns what a collective that is made of messages receives from a peer, and sends to it.
func (m *member) blocks(c *device.Collective, peer int) (dst, src []byte) {
	if c.Kind == call.AllToAll {
		n := c.Src.Len() / m.comm.Size()
		return c.Dst.Bytes()[peer*n:][:n], c.Src.Bytes()[peer*n:][:n]
	}
	to, from := c.Blocks(peer)
	return to.Bytes(), from.Bytes()
}
