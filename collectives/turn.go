package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/group"
)

var errPanicked = errors.New("the call panicked")

// takeTurn runs fn as the communicator's next collective call. If the caller has a reason to refuse
// its arguments, the turn goes to a barrier that tells the other ranks so.
func takeTurn(ctx context.Context, c *comm.Comm, what call.Call, refusal error, fn func(*worker) error) error {
	g, verb := (*group.Group)(c), what.Kind()
	if refusal != nil {
		what = call.Of(call.Refused)
	}
	stamp, err := g.Begin(ctx, what)
	if err == nil {
		returned := false
		defer func() {
			if !returned { // or a deferred Close would wait for this call for ever, and hide the panic
				_ = g.End(ctx, verb, errPanicked)
			}
		}()
		var w *worker
		switch w, err = prepare(ctx, g, stamp); {
		case err != nil:
		case refusal != nil:
			err = w.barrier(ctx)
		default:
			err = fn(w)
			if w.refusal != nil {
				refusal, w.refusal = w.refusal, nil
			}
		}
		returned, err = true, g.End(ctx, verb, err)
	}
	switch {
	case refusal != nil && err != nil && g != nil:
		return fmt.Errorf("%s: %w (and %w)", verb.Verb(), refusal, err)
	case refusal != nil || err != nil:
		return fmt.Errorf("%s: %w", verb.Verb(), cmp.Or(err, refusal))
	}
	return nil
}

// prepare readies the communicator's worker for a call, and makes it at the first.
func prepare(ctx context.Context, g *group.Group, stamp call.Stamp) (*worker, error) {
	w, ok := g.Attached().(*worker)
	if !ok {
		var err error
		if w, err = newWorker(ctx, g, stamp); err != nil {
			return nil, err
		}
		g.Attach(w)
	}
	return w, w.begin(ctx, stamp)
}

func (w *worker) begin(ctx context.Context, stamp call.Stamp) error {
	w.stamp = stamp
	if w.arena != nil {
		return w.arena.Begin(ctx, stamp)
	}
	return nil
}

// secondPhase runs fn as the part of a call that follows the exchange of lengths. If those give a
// reason to refuse, it runs the barrier instead, and the call will fail for that reason.
func (w *worker) secondPhase(ctx context.Context, refusal error, fn func() error) error {
	what := w.stamp.Call
	if w.refusal = refusal; refusal != nil {
		what = call.Of(call.Refused)
	}
	switch err := w.begin(ctx, w.stamp.Then(what)); {
	case err != nil:
		return err
	case refusal != nil:
		return w.barrier(ctx)
	}
	return fn()
}
