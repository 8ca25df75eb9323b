package gpucomm

import (
	"cmp"
	"context"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/internal/onesided/device"
)

// A call among the ranks of one host is queued on their streams in three steps:
//
//  1. Each rank tells the leaders that its input is ready.
//  2. Each leader waits for all inputs, does its work, and tells all ranks that it is done.
//  3. Each rank waits for all leaders.
//
// Streams of one process may share a queue in the hardware, where a wait would hold up the very write that
// it waits for. So no wait is queued before its write, and the CPUs must meet twice: their agreement on the call
// lies between steps 1 and 2, and a barrier between 2 and 3.

// announceInput is step 1, which comes before the ranks know what path the call takes, or whether it takes place at all.
// So each numbers its own announcements, and one that nobody waits for does no harm. It returns the number, or 0 if
// this rank is the only leader, whose own stream keeps the order.
func (m *Member) announceInput(ctx context.Context, s driver.Stream) (number uint64, err error) {
	if m.leadsAlone() {
		return 0, m.caller.Queue(ctx, m.gpu, func() error { return s.WaitFor(m.last) })
	}
	m.announced++
	m.ordered = true
	return m.announced, m.caller.Queue(ctx, m.gpu, func() error {
		return cmp.Or(s.WaitFor(m.last), m.board.write(s, &m.seat.ready, m.announced), m.last.Record(s))
	})
}

func (m *Member) leadsAlone() bool { return m.led != nil && len(m.leaders) == 1 }

// runOnStreams carries out a call that some rank has ordered on a stream. If this one has not, it waits.
func (m *Member) runOnStreams(ctx context.Context, c *device.Collective, s Stream, ordered bool) error {
	if err := m.runOrdered(ctx, c, s.Stream); err != nil {
		return err
	}
	if ordered {
		s.Ledger.Add(m, m.seq)
	} else if err := m.drain(ctx); err != nil {
		return err
	}
	return m.copyBack(ctx, c, s.Stream, ordered)
}

// runOrdered queues steps 2 and 3.
func (m *Member) runOrdered(ctx context.Context, c *device.Collective, s driver.Stream) error {
	m.seq++
	m.ordered = true
	if m.led != nil {
		if err := m.caller.Queue(ctx, m.gpu, func() error { return cmp.Or(m.leadOn(s, c), m.last.Record(s)) }); err != nil {
			return err
		}
	}
	if err := collectives.Barrier(ctx, m.comm); err != nil || m.leadsAlone() {
		return err
	}
	return m.caller.Queue(ctx, m.gpu, func() error { return cmp.Or(m.awaitLeaders(s), m.last.Record(s)) })
}

// leadOn queues a leader's work behind a wait for the inputs. The context must be current.
func (m *Member) leadOn(s driver.Stream, c *device.Collective) error {
	b, err := m.openBuffers(c)
	if err != nil {
		return err
	}
	for rank := range m.calls {
		if ready := m.calls[rank].Ready; ready != 0 && rank != m.comm.Rank() {
			if err := m.board.await(s, &m.seatOf(rank).ready, ready); err != nil {
				return err
			}
		}
	}
	return m.admitOn(s, func(skip uintptr) error { return m.launch(c, &b, s, skip) })
}

// awaitLeaders queues a wait until the leaders, apart from this rank, have done the call. The context must be current.
func (m *Member) awaitLeaders(s driver.Stream) (err error) {
	for _, rank := range m.leaders {
		if rank != m.comm.Rank() && err == nil {
			err = m.board.await(s, &m.seatOf(rank).done, m.seq)
		}
	}
	return err
}
