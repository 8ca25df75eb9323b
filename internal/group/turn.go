package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/rendezvous/wire"
	"github.com/tutti-go/tutti/internal/sys/memorder"
)

var (
	// ErrNil is the error of a call on a nil group, which Split gives to ranks that opt out.
	ErrNil = errors.New("the communicator is nil")

	// ErrConcurrent is the error of a collective call while another has the turn. It breaks nothing.
	ErrConcurrent = errors.New("another collective is running on this communicator: " +
		"call them one at a time, or give each goroutine its own with Dup")
)

// A group's collective calls take turns. The word that counts them has a bit that is set while one is running,
// so a call costs one compare-and-swap, and a second call at the same time is an error.
const (
	busy    = 1
	oneCall = 2
)

// Calls returns how many collective calls have begun.
func (g *Group) Calls() uint64 { return g.turn.Load() / oneCall }

// Begin starts the group's next collective call. Unless it fails, [Group.End] must follow.
func (g *Group) Begin(ctx context.Context, c call.Call) (call.Signature, error) {
	if g == nil {
		return call.Signature{}, ErrNil
	}
	err := ctx.Err() // a nil context panics here, before the turn is taken
	turn := g.turn.Load() &^ busy
	if !g.turn.CompareAndSwap(turn, turn+oneCall+busy) {
		return call.Signature{}, g.occupied(ctx)
	}
	if err != nil || g.Err() != nil || g.proc.Traced() {
		if err := g.enter(ctx, c, err); err != nil {
			return call.Signature{}, err
		}
	}
	return call.Turn(turn/oneCall+1, c), nil
}

// occupied says why a call cannot have the turn.
func (g *Group) occupied(ctx context.Context) error {
	if err := g.Err(); err != nil {
		return g.Explain(ctx, err)
	}
	return ErrConcurrent
}

// enter notes the start of a call for the trace, and ends the call at once if it cannot go on.
func (g *Group) enter(ctx context.Context, c call.Call, err error) error {
	g.started, g.current = g.proc.Now(), c
	err = cmp.Or(err, g.Err())
	if err != nil {
		return g.End(ctx, c.Kind(), err)
	}
	return nil
}

// End ends a collective call, and returns the error to report for its outcome. A failure breaks the
// group, since the ranks are no longer in step.
func (g *Group) End(ctx context.Context, kind call.Kind, err error) error {
	if err != nil {
		err = g.GiveUpMeeting(ctx, kind.String(), Meeting{Call: g.Calls()}, err)
	}
	if g.proc.Traced() && g.Calls() > 0 {
		g.proc.Record(g.event(wire.Event{Call: int(g.Calls()), Start: g.started, Failed: err != nil}), g.current, 0)
	}
	memorder.Release(&g.turn, g.turn.Load()&^busy) // nobody else changes a turn that is busy
	if err != nil {
		g.proc.Engine().Notify() // for awaitIdle
	}
	return err
}

// awaitIdle waits for the collective call of a group that has ended, which is on its way out.
func (g *Group) awaitIdle() {
	_ = g.proc.Engine().Until(context.Background(), func() bool { return g.turn.Load()&busy == 0 }) // fails only with its context
}

// GiveUp breaks the group because something that its ranks do together has failed, and returns the
// error to report.
func (g *Group) GiveUp(ctx context.Context, what string, err error) error {
	if fault.Travels(err) {
		g.channel.Break(err)
		err = g.Err() // an earlier cause, if there is one
	} else {
		g.channel.Break(g.channel.GaveUp(what, err))
	}
	g.channel.Quiesce()
	return g.Explain(ctx, err)
}

// GiveUpFor breaks the group as [Group.GiveUp] would, for a call that cannot do so yet.
func (g *Group) GiveUpFor(what string, err error) {
	g.channel.Break(g.channel.GaveUp(what, err))
	g.spread()
}

// Explain readies the error of a call for the user. If ctx has ended, the result wraps its error,
// whatever else went wrong. Since the program may exit on it, the other ranks first learn what has
// broken the group, and the launcher whom the error blames. The engine's lock must not be held.
func (g *Group) Explain(ctx context.Context, err error) error {
	g.channel.Reported()
	return g.Describe(ctx, err)
}

// MessageError implements [match.Owner].
func (g *Group) MessageError(ctx context.Context, verb string, err error) error {
	return fault.OfMessage(verb, g.Explain(ctx, err), verb != "recv")
}

// Describe is [Group.Explain] for the error of a request, which the program may never look at.
func (g *Group) Describe(ctx context.Context, err error) error {
	g.spread()
	if broken := g.Err(); errors.Is(broken, fault.ErrEvicted) {
		err = broken
	}
	ended := ctx.Err()
	cause := context.Cause(ctx)
	switch {
	case ended == nil:
	case err == ended && cause != ended: //nolint:errorlint // only the bare error lacks detail
		// The context says why it has ended. Another rank's failure may be the reason for that, too.
		if broken := g.Err(); broken != nil && !g.blamesSelf(broken) {
			cause = broken
		}
		return fmt.Errorf("%w: %w", ended, cause)
	case !errors.Is(err, ended):
		err = fmt.Errorf("%w: %w", ended, err)
	}
	g.proc.Blame(g.channel, err)
	return err
}

// spread calls [proc.Proc.Spread] once, if the group has broken.
func (g *Group) spread() {
	if fault.Travels(g.Err()) {
		g.spreading.Do(func() { g.proc.Spread(g.channel) })
	}
}

func (g *Group) blamesSelf(err error) bool {
	e, ok := errors.AsType[*fault.RankError](err)
	return ok && e.Rank == g.Rank()
}
