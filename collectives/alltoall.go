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

// AllToAll sends the j-th block of every rank i's src to the i-th block of rank j's dst. The two must
// have the same length, a multiple of c.Size(), and may be the same slice.
func AllToAll[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	t, err := elem.Of[T]()
	if err == nil {
		err = checkPair(dst, src)
	}
	if err == nil {
		err = checkDivides(c, len(src))
	}
	w, err := begin(ctx, c, call.New(call.AllToAll, t, len(src), 0, 0), err)
	switch to, from := elem.Bytes(dst), elem.Bytes(src); {
	case err != nil:
		return err
	case w.fits(len(from) / w.size):
		return w.end(ctx, w.allToAllAtOnce(ctx, to, from, len(from)/w.size))
	default:
		return w.guarded(ctx, func() error { return w.allToAll(ctx, to, from) })
	}
}

// AllToAllV fills every rank j's dst[i] with rank i's src[j], whatever its length. Both lists must have
// c.Size() slices, and may be the same list. Empty slices cost next to nothing.
func AllToAllV[S ~[]T, T any](ctx context.Context, c *comm.Comm, dst, src []S) error {
	t, err := elem.Of[T]()
	err = cmp.Or(err, checkList(c, "dst", dst), checkList(c, "src", src))
	return takeTurn(ctx, c, call.New(call.AllToAllV, t, 0, 0, 0), err, func(w *worker) error {
		mine, counts := w.lengths(w.size, w.size)
		for i, s := range src {
			mine[i] = uint64(len(s))
		}
		if err := w.allToAll(ctx, elem.Bytes(counts), elem.Bytes(mine)); err != nil {
			return err
		}
		setBlocks(w, schedule.In, src)
		return receiveInto(ctx, w, dst, counts, 0, func() error { return w.exchange(ctx, exchangeBuffers{}) })
	})
}

// allToAllAtOnce moves small blocks of n bytes in one round.
func (w *worker) allToAllAtOnce(ctx context.Context, dst, src []byte, n int) error {
	theirs, at, err := w.deal(ctx, src, n)
	if err == nil {
		w.collate(dst, src[w.seat*n:][:n], theirs, at)
	}
	return err
}

func (w *worker) allToAll(ctx context.Context, dst, src []byte) error {
	n := len(src) / w.size
	switch {
	case !w.flat:
		task := copying(dst, src, n, 0)
		return w.run(ctx, schedule.AllToAll, &task)
	case w.fits(n):
		return w.allToAllAtOnce(ctx, dst, src, n)
	}
	defer w.forget()
	w.cutBlocks(schedule.In, src)
	w.cutBlocks(schedule.Out, dst)
	// In place, a rank would read what the owner is overwriting.
	return w.exchange(ctx, exchangeBuffers{Offer: arena.Offer{Src: src, Made: !elem.Same(dst, src)}, block: n})
}
