package collectives

import (
	"context"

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
	w, err := begin(ctx, c, call.New(call.AllReduce, t, len(src), reduce.Op(op), 0), err)
	switch to, from := elem.Bytes(dst), elem.Bytes(src); {
	case err != nil:
		return err
	case w.atOnce(len(from)):
		return w.end(ctx, w.allReduceAtOnce(ctx, k, to, from))
	default:
		return w.guarded(ctx, func() error { return w.allReduce(ctx, k, to, from) })
	}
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

// allReduceAtOnce has every rank give all of its input to all, and reduce everyone's.
func (w *worker) allReduceAtOnce(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	theirs, err := w.showAll(ctx, src)
	if err == nil {
		w.fold(k, dst, src, theirs, 0)
	}
	return err
}
