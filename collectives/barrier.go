package collectives

import (
	"context"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/schedule"
)

// Barrier returns once every rank has called it.
func Barrier(ctx context.Context, c *comm.Comm) error {
	return takeTurn(ctx, c, call.Of(call.Barrier), nil, func(w *worker) error { return w.barrier(ctx) })
}

func (w *worker) barrier(ctx context.Context) error {
	switch {
	case w.size == 1:
		return nil
	case w.arena != nil:
		return w.arena.Sync(ctx)
	}
	return w.run(ctx, schedule.Barrier, schedule.Task{})
}
