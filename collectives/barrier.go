package collectives

import (
	"context"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/schedule"
)

// Barrier returns once every rank has called it.
func Barrier(ctx context.Context, c *comm.Comm) error {
	w, err := begin(ctx, c, call.Of(call.Barrier), nil)
	if err != nil {
		return err
	}
	return w.end(ctx, w.barrier(ctx))
}

func (w *worker) barrier(ctx context.Context) error {
	if err := w.flatBarrier(ctx); err != nil || w.flat {
		return err
	}
	if w.seat == 0 {
		if err := w.across(ctx, schedule.Barrier, 0, &schedule.Task{}); err != nil {
			return err
		}
	}
	return w.flatBarrier(ctx)
}

func (w *worker) flatBarrier(ctx context.Context) error {
	if w.arena == nil {
		return nil
	}
	return w.arena.Sync(ctx)
}
