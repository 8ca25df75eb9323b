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

// AllGather fills every rank's dst with all ranks' src, in rank order. len(dst) must be
// c.Size()*len(src), and src may be this rank's own block of dst.
func AllGather[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	t, err := elem.Of[T]()
	return takeTurn(ctx, c, call.New(call.AllGather, t, len(src), 0, 0), cmp.Or(err, checkBlocks(c, "dst", dst, "src", src)),
		func(w *worker) error { return w.allGather(ctx, elem.Bytes(dst), elem.Bytes(src)) })
}

func (w *worker) allGather(ctx context.Context, dst, src []byte) error {
	switch {
	case w.size == 1:
		copy(dst, src)
		return nil
	case w.arena != nil:
		return w.flatAllGather(ctx, dst, src)
	}
	return w.run(ctx, schedule.AllGather, schedule.Task{
		Shape: schedule.Shape{Count: len(src)}, Buffers: [3][]byte{schedule.In: src, schedule.Out: dst},
	})
}

// flatAllGather has every rank stage its block a chunk at a time, or read the others' where they lie.
func (w *worker) flatAllGather(ctx context.Context, dst, src []byte) error {
	a, n := w.arena, len(src)
	chunk := min(n, a.Sizes().Outbox)
	stage := func(lo int) error {
		reduce.Copy(a.Outbox(chunk), part(src, lo, chunk))
		return a.Sync(ctx)
	}
	var (
		done bool
		err  error
	)
	if n <= w.small {
		err = stage(0)
	} else {
		done, err = a.Open(ctx, src, nil, func(srcs, _ [][]byte) error {
			return w.inBatches(ctx, 0, n, func(lo, hi int) {
				for i, theirs := range srcs {
					deliver(dst[i*n:][lo:hi], theirs[lo:hi], len(dst))
				}
			})
		}, func() error { return stage(0) })
	}
	for lo := 0; !done && err == nil; lo += chunk {
		for i := range a.Size() {
			from := part(src, lo, chunk)
			if i != a.Index() {
				from = a.Inbox(i, chunk)
			}
			deliver(part(dst[i*n:][:n], lo, chunk), from, len(dst))
		}
		if done = lo+chunk >= n; !done {
			err = stage(lo + chunk)
		}
	}
	return err
}
