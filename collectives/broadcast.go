package collectives

import (
	"cmp"
	"context"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/internal/schedule"
)

// Broadcast copies the root's buf into every other rank's, which must have the same length.
func Broadcast[T any](ctx context.Context, c *comm.Comm, buf []T, root int) error {
	t, err := elem.Of[T]()
	return takeTurn(ctx, c, call.New(call.Broadcast, t, len(buf), 0, max(root, 0)), cmp.Or(err, checkRoot(c, root)),
		func(w *worker) error { return w.broadcast(ctx, elem.Bytes(buf), root) })
}

func (w *worker) broadcast(ctx context.Context, buf []byte, root int) error {
	switch {
	case w.size == 1:
		return nil
	case w.arena != nil:
		return w.flatBroadcast(ctx, buf, root)
	}
	return w.run(ctx, schedule.Broadcast, schedule.Task{
		Shape: schedule.Shape{Count: len(buf), Root: root}, Buffers: [3][]byte{schedule.Out: buf},
	})
}

// flatBroadcast has the root stage one chunk while the others copy out the last. On buffers within
// reach, every rank copies a share to all.
func (w *worker) flatBroadcast(ctx context.Context, buf []byte, root int) error {
	a := w.arena
	isRoot := a.Index() == root
	if len(buf) <= w.small {
		if isRoot {
			copy(a.Outbox(len(buf)), buf)
			a.Post()
			return nil
		}
		err := a.Sync(ctx)
		if err == nil {
			copy(buf, a.Inbox(root, len(buf)))
		}
		return err
	}

	chunk := w.pipelineChunk(len(buf))
	stage := func(lo int) error {
		if isRoot {
			reduce.Copy(a.Outbox(chunk), part(buf, lo, chunk))
		}
		return a.Sync(ctx)
	}
	done, err := a.Open(ctx, buf, nil, func(bufs, _ [][]byte) error {
		lo, hi := share(len(buf), a.Size(), a.Index())
		return w.inBatches(ctx, lo, hi, func(lo, hi int) {
			for _, dst := range bufs {
				deliver(dst[lo:hi], bufs[root][lo:hi], len(buf))
			}
		})
	}, func() error { return stage(0) })
	for lo := 0; !done && err == nil; lo += chunk {
		if !isRoot {
			deliver(part(buf, lo, chunk), a.Inbox(root, chunk), len(buf))
		}
		if done = lo+chunk >= len(buf); !done {
			err = stage(lo + chunk)
		}
	}
	return err
}

// pipelineChunk returns the size of the chunks in which one rank passes size bytes to others.
// There should be several, so that copying in and copying out overlap.
func (w *worker) pipelineChunk(size int) int {
	if w.group.Crowded() {
		return w.arena.Sizes().Outbox
	}
	return min(w.arena.Sizes().Outbox, max(size/8&^(line-1), 16<<10))
}
