package gpucomm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/cuda/internal/kernels"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/coll"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/onesided/device"
)

// StreamKey is the key of the [Stream] that a context orders collectives on.
type StreamKey struct{}

// A Stream is a stream and its GPU.
type Stream struct {
	GPU *gpu.GPU
	driver.Stream
	Ledger *Ledger // of the calls that are queued on it
}

// A callInfo is what a rank tells the others of its call. It is zero, but for Ordered, unless the arguments are
// valid and the buffers are single runs on the rank's GPU.
type callInfo struct {
	Call     call.Call
	Dst, Src gpu.Ticket
	Ready    uint64 // what the rank's stream writes to its seat once the input is complete; 0 if no leader need wait
	Direct   bool   // the leaders' kernels can do the work, and the tickets are for them
	InPlace  bool
	Ordered  bool // on a stream
}

// Run implements [device.Member].
func (m *Member) Run(ctx context.Context, c *device.Collective) error {
	if !m.running.CompareAndSwap(false, true) {
		return fmt.Errorf("%s: %w", c.Kind.Verb(), group.ErrConcurrent)
	}
	defer m.running.Store(false)
	if err := m.session.Err(); err != nil {
		return coll.Refuse(ctx, m.group(), c.Kind, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	stream, ordered := ctx.Value(StreamKey{}).(Stream)
	switch {
	case !ordered:
		stream = Stream{GPU: m.gpu, Stream: m.stream}
	case stream.GPU != m.gpu:
		return coll.Refuse(ctx, m.group(), c.Kind, errForeignStream)
	}
	switch c.Kind {
	case call.Gather, call.Scatter, call.AllToAllV:
		return m.runPairwise(ctx, c, stream.Stream)
	case call.AllReduceMany:
		return m.allReduceMany(ctx, c, stream, ordered)
	}
	return m.runByLeaders(ctx, c, stream, ordered)
}

// runByLeaders has the ranks exchange their callInfos, from which all choose the same path: on their streams, on the
// GPU while they block, or through host memory.
func (m *Member) runByLeaders(ctx context.Context, c *device.Collective, stream Stream, ordered bool) error {
	if err := m.exchange(ctx, c, stream.Stream, ordered); err != nil {
		return err
	}
	mine := m.calls[m.comm.Rank()].Call
	agreed := mine != (call.Call{}) && !slices.ContainsFunc(m.calls, func(info callInfo) bool { return info.Call != mine })
	direct := agreed && !slices.ContainsFunc(m.calls, func(info callInfo) bool { return !info.Direct })
	if slices.ContainsFunc(m.calls, func(info callInfo) bool { return info.Ordered }) {
		if direct && m.intraNode() {
			return m.fail(ctx, c, m.runOnStreams(ctx, c, stream, ordered))
		}
		if err := m.awaitInputs(ctx, stream.Stream); err != nil {
			return m.fail(ctx, c, err)
		}
	}
	switch {
	case direct:
		return m.fail(ctx, c, m.runBlocking(ctx, c))
	case agreed:
		return m.runStaged(ctx, c)
	}
	return c.RunOnHost(ctx, m.comm)
}

// maxHeld bounds the uses of mappings that pile up while calls are ordered on streams.
const maxHeld = 1 << 12

// exchange agrees on the call and fills m.calls. Its error is the one to report.
func (m *Member) exchange(ctx context.Context, c *device.Collective, s driver.Stream, ordered bool) error {
	// A leader may use the buffers of a blocking call as soon as it has their addresses, so queued calls must
	// be done first. And mappings of calls that are done would keep memory in use that its owner has freed.
	if !ordered || len(m.held) > maxHeld || len(m.held) > 0 && m.lastIsDone() {
		if err := m.drain(ctx); err != nil {
			return m.fail(ctx, c, err)
		}
	}
	mine := m.calls[m.comm.Rank():][:1]
	mine[0] = callInfo{Ordered: ordered}
	if err := m.describe(ctx, &mine[0], c, s); err != nil {
		return m.fail(ctx, c, err)
	}
	var err error
	switch {
	case !ordered: // and so must the copy to a stand-in be
		err = m.drain(ctx)
	case mine[0].Direct && m.intraNode():
		mine[0].Ready, err = m.announceInput(ctx, s)
	}
	if err != nil {
		return m.fail(ctx, c, err)
	}
	err = c.Agree(ctx, m.comm, elem.Bytes(m.calls), elem.Bytes(mine))
	if err != nil && m.comm.Err() != nil { // a leader may have the addresses all the same
		m.Fence()
	}
	return err
}

// awaitInputs waits until every rank's stream has done its earlier work.
func (m *Member) awaitInputs(ctx context.Context, s driver.Stream) error {
	if err := cmp.Or(m.await(ctx, s.Done), m.drain(ctx)); err != nil {
		return err
	}
	return collectives.Barrier(ctx, m.comm)
}

// fail breaks the communicator if the call has failed, takes its buffers back, and returns the error to report.
func (m *Member) fail(ctx context.Context, c *device.Collective, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, errAborted) {
		err = m.Failure(ctx)
	}
	if broken := m.group().Err(); broken != nil && ctx.Err() == nil {
		err = broken
	}
	err = m.group().GiveUp(ctx, c.Kind.String(), err)
	m.Fence()
	return fmt.Errorf("%s: %w", c.Kind.Verb(), err)
}

// describe fills in the info of this rank's call. If that needs a stand-in, it queues the copy on a stream.
func (m *Member) describe(ctx context.Context, info *callInfo, c *device.Collective, s driver.Stream) error {
	m.result = nil
	if !m.holds(c.Dst) || !m.holds(c.Src) {
		return nil
	}
	dst, src := c.Dst.Bytes(), c.Src.Bytes()
	k, err := c.Check(m.group(), coll.Buffer{Bytes: dst, Count: len(dst) / c.Unit}, coll.Buffer{Bytes: src, Count: len(src) / c.Unit})
	if err != nil {
		return nil //nolint:nilerr // the ranks find that when they agree
	}
	info.Call = call.New(c.Kind, c.Type, len(src)/c.Unit, c.Op, c.Root)
	info.InPlace = elem.Overlap(dst, src)
	if !m.capable || k != nil && !kernels.Reduces(c.Type) || !m.hasKernels(c, info.InPlace) {
		return nil
	}
	info.Direct = m.export(info, c, c.Dst, c.Src)
	if info.Direct {
		return nil
	}
	to, from, err := m.standIn(ctx, c, s)
	if err != nil || from.Len() == 0 {
		return err
	}
	info.Direct = m.export(info, c, to, from)
	return nil
}

// export stores the tickets for a call's buffers, and reports whether the leaders that use them can open them.
func (m *Member) export(info *callInfo, c *device.Collective, dst, src raw.Buffer) bool {
	var err error
	if info.Src, err = m.gpu.Ticket(src.Block(), src.Bytes()); err != nil {
		return false
	}
	info.Dst = info.Src
	if !elem.Same(dst.Bytes(), src.Bytes()) {
		if info.Dst, err = m.gpu.Ticket(dst.Block(), dst.Bytes()); err != nil {
			return false
		}
	}
	ownDst, ownSrc := m.usesAlone(c)
	return m.byAddress || (ownDst || dst.Len() == 0 || info.Dst.HasHandle()) && (ownSrc || src.Len() == 0 || info.Src.HasHandle())
}

// usesAlone reports which of this rank's buffers no other rank maps.
func (m *Member) usesAlone(c *device.Collective) (dst, src bool) {
	return m.led != nil && pulls(c.Kind), m.led != nil && c.Kind == call.Broadcast && c.Root != m.comm.Rank()
}

// holds reports whether a buffer is empty, or a single run of the member's GPU's memory.
func (m *Member) holds(b raw.Buffer) bool {
	return b.Len() == 0 || b.IsRun() && b.Space() == raw.Device && b.Block().Driver == m.gpu
}

// hasKernels reports whether the leaders have a way to do a call of a type that they know.
func (m *Member) hasKernels(c *device.Collective, inPlace bool) bool {
	if !m.intraNode() {
		return c.Kind == call.AllReduce && !m.group().Proc().Settings().Reproducible
	}
	return c.Kind != call.AllToAll || !inPlace
}

// runBlocking has the leaders do the work while the other ranks wait on the CPU.
func (m *Member) runBlocking(ctx context.Context, c *device.Collective) (err error) {
	m.seq++
	switch {
	case m.interNode != nil:
		err = m.allReduceInterNode(ctx, c)
	case m.led != nil && m.intraNode():
		err = m.lead(ctx, c)
	}
	if err != nil {
		return err // what was queued may still be using the mappings
	}
	m.closeMappings()
	if err := collectives.Barrier(ctx, m.comm); err != nil {
		return err
	}
	return m.copyBack(ctx, c, m.stream, false)
}

// lead does a leader's work for a blocking call among the ranks of one host.
func (m *Member) lead(ctx context.Context, c *device.Collective) error {
	b, err := m.openBuffers(c)
	if err != nil {
		return err
	}
	done, err := gpu.Get(m.gpu, func() (bool, error) {
		err := m.admit(func() error { return m.launch(c, &b, m.stream, 0) })
		return err == nil && gpu.SpinUntil(&m.seat.done, m.seq), err
	})
	if err != nil || done {
		return err
	}
	return m.await(ctx, m.stream.Done)
}
