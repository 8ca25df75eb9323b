package collectives

import (
	"cmp"
	"context"

	"github.com/tutti-go/tutti/collectives/internal/arena"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/schedule"
)

// Gather fills the root's dst with all ranks' src, in rank order. There len(dst) must be
// c.Size()*len(src), and src may be the root's own block of dst.
func Gather[T any](ctx context.Context, c *comm.Comm, dst, src []T, root int) error {
	t, err := elem.Of[T]()
	if c.Rank() != root {
		dst = nil
	} else if err == nil {
		err = checkBlocks(c, "dst", dst, "src", src)
	}
	return takeTurn(ctx, c, call.New(call.Gather, t, len(src), 0, root), cmp.Or(err, checkRoot(c, root)),
		func(w *worker) error { return w.gather(ctx, elem.Bytes(dst), elem.Bytes(src), root) })
}

// GatherV fills the root's dst[i] with rank i's src, whatever its length. There len(dst) must be c.Size().
func GatherV[T any](ctx context.Context, c *comm.Comm, dst [][]T, src []T, root int) error {
	t, err := elem.Of[T]()
	if c.Rank() != root {
		dst = nil
	} else if err == nil {
		err = checkList(c, "dst", dst)
	}
	return takeTurn(ctx, c, call.New(call.GatherV, t, 0, 0, root), cmp.Or(err, checkRoot(c, root)), func(w *worker) error {
		mine, counts := w.lengths(1, len(dst))
		mine[0] = uint64(len(src))
		if err := w.gather(ctx, elem.Bytes(counts), elem.Bytes(mine), root); err != nil {
			return err
		}
		w.oneBlock(schedule.In, elem.Bytes(src), root)
		return receiveInto(ctx, w, dst, counts, 0, func() error { return w.exchange(ctx, exchangeBuffers{}) })
	})
}

func (w *worker) gather(ctx context.Context, dst, src []byte, root int) error {
	if !w.flat {
		task := copying(dst, src, len(src), root)
		return w.run(ctx, schedule.Gather, &task)
	}
	defer w.forget()
	w.oneBlock(schedule.In, src, root)
	w.cutBlocks(schedule.Out, dst)
	return w.exchange(ctx, exchangeBuffers{Offer: arena.Offer{Dst: dst, Made: true}, block: len(src)})
}
