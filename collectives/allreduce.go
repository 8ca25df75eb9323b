package collectives

import (
	"context"

	"github.com/tutti-go/tutti/collectives/internal/arena"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/internal/schedule"
)

// AllReduce combines all ranks' src element by element, and stores the result in every rank's dst.
// The two must have the same length, and may be the same slice.
func AllReduce[T Number](ctx context.Context, c *comm.Comm, dst, src []T, op Op) error {
	t, k, err := kernelFor[T](op)
	if err == nil {
		err = checkPair(dst, src)
	}
	return takeTurn(ctx, c, call.New(call.AllReduce, t, len(src), reduce.Op(op), 0), err,
		func(w *worker) error { return w.allReduce(ctx, k, elem.Bytes(dst), elem.Bytes(src)) })
}

// AllReduceOne combines one number from each rank, and returns the result.
func AllReduceOne[T Number](ctx context.Context, c *comm.Comm, v T, op Op) (result T, err error) {
	t, k, err := kernelFor[T](op)
	err = takeTurn(ctx, c, call.New(call.AllReduceOne, t, 1, reduce.Op(op), 0), err, func(w *worker) error {
		b := elem.Bytes(w.one[:])[:k.Size]
		*elem.At[T](b) = v
		err := w.allReduce(ctx, k, b, b)
		if err == nil {
			result = *elem.At[T](b)
		}
		return err
	})
	return result, err
}

// AllReduceMany reduces each of bufs in place, in one operation that takes about as long as one slice
// of their total length would. All ranks must have the same lengths, and the slices must not overlap.
func AllReduceMany[S ~[]T, T Number](ctx context.Context, c *comm.Comm, bufs []S, op Op) error {
	t, k, err := kernelFor[T](op)
	if err == nil {
		err = checkApart(bufs)
	}
	return takeTurn(ctx, c, call.OfList(call.AllReduceMany, t, bufs, reduce.Op(op)), err, func(w *worker) error {
		defer w.forget()
		all := joined(setBlocks(w, schedule.In, bufs))
		if !w.atOnce(all.size) {
			return w.reduce(ctx, k, all, all, everyone)
		}
		packed := schedule.Resize(&w.narrow, all.size)
		all.read(packed)
		err := w.allReduceAtOnce(ctx, k, packed, packed)
		all.write(packed, false)
		return err
	})
}

func (w *worker) allReduce(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	switch {
	case w.atOnce(len(src)):
		return w.allReduceAtOnce(ctx, k, dst, src)
	case w.size == 1:
		copy(dst, src)
		return nil
	}
	defer w.forget()
	return w.reduce(ctx, k, single(dst), single(src), everyone)
}

// atOnce reports whether a single round is the best way for all ranks to give all so many bytes.
func (w *worker) atOnce(size int) bool { return w.fits(size * (w.size - 1)) }

// allReduceAtOnce has every rank give all of its input to all, and reduce everyone's.
func (w *worker) allReduceAtOnce(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	return w.fold(k, dst, w.showAll(ctx, src))
}

// fold reduces the small inputs in w.srcs into dst, unless getting them has failed.
func (w *worker) fold(k *reduce.Kernel, dst []byte, err error) error {
	if err == nil {
		w.dsts[0] = dst
		w.tree.Reduce(k, w.dsts[:1], w.srcs, w.size, false)
	}
	w.srcs[w.seat], w.dsts[0] = nil, nil
	return err
}

// showAll gives a small src to the whole island, and sets w.srcs to what each rank has given. This
// rank's own is src, and must be dropped after use.
func (w *worker) showAll(ctx context.Context, src []byte) (err error) {
	a := w.arena
	if len(src) <= arena.Inline {
		copy(a.Outbox(len(src)), src)
		err = a.Sync(ctx)
		for i := range w.srcs {
			w.srcs[i] = a.Inbox(i, len(src))
		}
	} else {
		for i := range w.srcs {
			if i != w.seat {
				copy(a.Tray(i, len(src)), src)
			}
		}
		err = a.Swap(ctx)
		for i := range w.srcs {
			w.srcs[i] = a.Tray(i, len(src))
		}
	}
	w.srcs[w.seat] = src
	return err
}
