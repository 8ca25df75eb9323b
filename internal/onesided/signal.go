package onesided

import (
	"context"
	"errors"
	"math/bits"
	"sync/atomic"

	"github.com/tutti-go/tutti/transport"
)

// withSignal calls fn on one of the program's signals and its shadow, which stay mapped meanwhile.
func (c *Context) withSignal(ctx context.Context, id int, fn func(signal, shadow *atomic.Uint64) error) error {
	if s := c.Session(); s != nil {
		s.readers.Add(1)
		defer s.readers.Add(-1)
	}
	if err := c.admit(ctx); err != nil {
		return err
	}
	if n := c.session.config.Signals; id < 0 || id >= n {
		return badID("signal", id, n)
	}
	if err := fn(&c.session.signals[c.firstSignal+id], &c.session.shadows[c.firstSignal+id]); err != nil {
		return c.hub.group.Explain(ctx, err)
	}
	return nil
}

// WaitSignal waits until a signal has reached least.
func (c *Context) WaitSignal(ctx context.Context, id int, least uint64) error {
	return c.withSignal(ctx, id, func(signal, _ *atomic.Uint64) error {
		return c.await(ctx, &goal{context: c, what: waitSignal, word: signal, id: id, least: least})
	})
}

// WaitMore waits until a signal is n past its shadow, and moves the shadow by n, or with follow up to
// the signal. It returns how far.
func (c *Context) WaitMore(ctx context.Context, id int, n uint64, follow bool) (moved uint64, err error) {
	err = c.withSignal(ctx, id, func(signal, shadow *atomic.Uint64) error {
		least := shadow.Add(n)
		if err := c.await(ctx, &goal{context: c, what: waitSignal, word: signal, id: id, least: least}); err != nil {
			shadow.Add(-n)
			return err
		}
		if moved = n; follow {
			now := signal.Load() + c.shared(id)
			moved += now - shadow.Swap(now)
		}
		return nil
	})
	return moved, err
}

// ReadSignal returns a signal, and with reset sets it and its shadow to 0.
func (c *Context) ReadSignal(id int, reset bool) (value uint64, err error) {
	err = c.withSignal(context.Background(), id, func(signal, shadow *atomic.Uint64) error {
		shared := c.shared(id)
		if value = signal.Load() + shared; reset {
			value = signal.Swap(-shared) + shared
			shadow.Store(0)
		}
		c.orderAfterLanes()
		return nil
	})
	return value, err
}

func (c *Context) counter(ctx context.Context, id int) (*atomic.Uint64, error) {
	if err := c.admit(ctx); err != nil {
		return nil, err
	}
	if n := c.session.config.Counters; id < 0 || id >= n {
		return nil, badID("counter", id, n)
	}
	return &c.session.counters[c.firstCounter+id], nil
}

// WaitCounter waits until a counter has reached least.
func (c *Context) WaitCounter(ctx context.Context, id int, least uint64) error {
	counter, err := c.counter(ctx, id)
	if err != nil {
		return err
	}
	if err := c.await(ctx, &goal{context: c, what: waitCounter, word: counter, id: id, least: least}); err != nil {
		return c.hub.group.Explain(ctx, err)
	}
	return nil
}

// ReadCounter returns a counter, and with reset sets it to 0.
func (c *Context) ReadCounter(id int, reset bool) (uint64, error) {
	counter, err := c.counter(context.Background(), id)
	switch {
	case err != nil:
		return 0, err
	case reset:
		return counter.Swap(0), nil
	}
	return counter.Load(), nil
}

// signalsGone asks a peer whether its signals are gone, as they are only once it has closed the session.
func (c *Context) signalsGone(ctx context.Context, peer int) bool {
	if len(c.session.signals) == 0 {
		return false
	}
	var o *op
	h, rail := c.hub, c.railTo(peer)
	h.engine.Lock()
	remote, err := c.session.signalWindow.remote(rail, peer)
	if err == nil {
		o, err = c.startAtomic(peer, h.lane(rail, peer), transport.Atomic{Word: transport.Word{Remote: remote}})
	}
	h.engine.Unlock()
	if err == nil {
		_, err = c.outcome(ctx, o)
	}
	return errors.Is(err, transport.ErrStale)
}

// A Team is the ranks First, First+Stride and so on, of which this one is number Rank.
type Team struct{ Size, Rank, First, Stride int }

// Rounds returns the number of reserved signals that one barrier of the team takes.
func (t Team) Rounds() int { return bits.Len(uint(t.Size - 1)) }

// Barrier flushes the context, and returns once all ranks of the team have. It uses the reserved
// signals from the given one on, each for one round of a dissemination. Giving up breaks the communicator.
func (c *Context) Barrier(ctx context.Context, t Team, reserved int) error {
	s := c.session
	s.readers.Add(1)
	defer s.readers.Add(-1)
	err := c.Flush(ctx)
	for round := 0; round < t.Rounds() && err == nil; round++ {
		id := s.config.Signals + reserved + round
		to, from := t.First+(t.Rank+1<<round)%t.Size*t.Stride, t.First+(t.Rank+t.Size-1<<round)%t.Size*t.Stride
		if _, err = c.start(ctx, &Transfer{Peer: to}, nil, []Action{{addReserved, id, 1}}); err == nil {
			err = c.await(ctx, &goal{
				context: c, what: waitBarrier, word: &s.signals[c.firstSignal+id], least: s.shadows[c.firstSignal+id].Add(1),
				peer: from, from: s.presence.Watch(from),
			})
		}
	}
	if err != nil && !s.closed.Load() {
		return c.hub.group.GiveUp(ctx, "a team's Barrier", err)
	}
	return err
}
