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

// Scatter fills rank i's dst with the i-th block of the root's src. There len(src) must be
// c.Size()*len(dst), and dst may be the root's own block of src.
func Scatter[T any](ctx context.Context, c *comm.Comm, dst, src []T, root int) error {
	t, err := elem.Of[T]()
	if c.Rank() != root {
		src = nil
	} else if err == nil {
		err = checkBlocks(c, "src", src, "dst", dst)
	}
	return takeTurn(ctx, c, call.New(call.Scatter, t, len(dst), 0, root), cmp.Or(err, checkRoot(c, root)),
		func(w *worker) error { return w.scatter(ctx, elem.Bytes(dst), elem.Bytes(src), root) })
}

// ScatterV gives rank i the root's src[i], whatever its length, as append(dst[:0], src[i]...) would.
// On the root len(src) must be c.Size(). After an error it returns dst.
func ScatterV[T any](ctx context.Context, c *comm.Comm, dst []T, src [][]T, root int) ([]T, error) {
	t, err := elem.Of[T]()
	if c.Rank() != root {
		src = nil
	} else if err == nil {
		err = checkList(c, "src", src)
	}
	result := [1][]T{dst}
	err = takeTurn(ctx, c, call.New(call.ScatterV, t, 0, 0, root), cmp.Or(err, checkRoot(c, root)), func(w *worker) error {
		all, count := w.lengths(len(src), 1)
		for i, s := range src {
			all[i] = uint64(len(s))
		}
		if err := w.scatter(ctx, elem.Bytes(count), elem.Bytes(all), root); err != nil {
			return err
		}
		if src != nil {
			setBlocks(w, schedule.In, src)
		} else {
			w.cutBlocks(schedule.In, nil)
		}
		return receiveInto(ctx, w, result[:], count, root, func() error { return w.exchange(ctx, exchangeBuffers{}) })
	})
	return result[0], err
}

func (w *worker) scatter(ctx context.Context, dst, src []byte, root int) error {
	if !w.flat {
		task := copying(dst, src, len(dst), root)
		return w.run(ctx, schedule.Scatter, &task)
	}
	defer w.forget()
	w.cutBlocks(schedule.In, src)
	w.oneBlock(schedule.Out, dst, root)
	return w.exchange(ctx, exchangeBuffers{Offer: arena.Offer{Src: src, Made: true}, block: len(dst)})
}
