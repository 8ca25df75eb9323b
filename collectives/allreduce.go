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

func (w *worker) allReduce(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	switch {
	case w.size == 1:
		copy(dst, src)
		return nil
	case w.arena == nil:
		return w.allReduceByMessages(ctx, k, dst, src)
	case len(src)*(w.size-1) <= w.small:
		return w.allReduceAtOnce(ctx, k, dst, src)
	}
	return w.allReduceByShares(ctx, k, dst, src)
}

// allReduceAtOnce takes one round: every rank gives all of its input to all, and reduces everyone's.
func (w *worker) allReduceAtOnce(ctx context.Context, k *reduce.Kernel, dst, src []byte) (err error) {
	a, me := w.arena, w.arena.Index()
	if len(src) <= arena.Inline {
		copy(a.Outbox(len(src)), src)
		err = a.Sync(ctx)
		for i := range w.srcs {
			w.srcs[i] = a.Inbox(i, len(src))
		}
	} else {
		for i := range w.srcs {
			if i != me {
				copy(a.Tray(i, len(src)), src)
			}
		}
		err = a.Swap(ctx)
		for i := range w.srcs {
			w.srcs[i] = a.Tray(i, len(src))
		}
	}
	if err == nil {
		w.srcs[me], w.dsts[0] = src, dst
		w.tree.Reduce(k, w.dsts[:1], w.srcs, w.size, false)
		w.srcs[me], w.dsts[0] = nil, nil
	}
	return err
}

// allReduceByShares has each rank reduce a share for all.
//
// Buffers within reach are read and written where they lie. Others go in chunks, with a piece of each
// chunk for each rank: a rank hands every other its piece on a tray, reduces its own piece with what
// it is handed, and hands the result back on the same trays.
func (w *worker) allReduceByShares(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	a := w.arena
	me, n := a.Index(), a.Size()
	piece := min((len(src)+n*line-1)/(n*line)*line, a.Sizes().Tray)
	stream := len(dst)*n >= streamSize && !elem.Same(dst, src)
	defer w.forget()

	done, err := a.Open(ctx, src, dst, func(srcs, dsts [][]byte) error {
		lo, hi := share(len(src), n, me)
		return w.inBatches(ctx, lo, hi, func(lo, hi int) {
			for i := range n {
				w.srcs[i], w.dsts[i] = srcs[i][lo:hi], dsts[(me+i)%n][lo:hi]
			}
			w.tree.Reduce(k, w.dsts, w.srcs, w.size, stream)
		})
	}, func() error {
		for i := range n {
			if i != me {
				reduce.Copy(a.Tray(i, piece), part(src, i*piece, piece))
			}
		}
		return a.Swap(ctx)
	})
	if done || err != nil {
		return err
	}

	for {
		mine := part(src, me*piece, piece)
		for i := range n {
			w.srcs[i], w.dsts[i] = a.Tray(i, len(mine)), a.Tray((me+i)%n, len(mine))
		}
		w.srcs[me], w.dsts[0] = mine, part(dst, me*piece, piece)
		w.tree.Reduce(k, w.dsts, w.srcs, w.size, stream)
		if err := a.Swap(ctx); err != nil {
			return err
		}

		src = part(src, n*piece, len(src))
		for i := range n {
			if i != me {
				turnOver(a.Tray(i, piece), part(dst, i*piece, piece), part(src, i*piece, piece), stream)
			}
		}
		if dst = part(dst, n*piece, len(dst)); len(dst) == 0 {
			return nil
		}
		if err := a.Swap(ctx); err != nil {
			return err
		}
	}
}

// turnOver empties a tray into dst and fills it from src, each line while it is in the nearest cache.
func turnOver(tray, dst, src []byte, stream bool) {
	const tile = 8 << 10
	for lo := 0; lo < len(dst) || lo < len(src); lo += tile {
		if stream {
			reduce.Stream(part(dst, lo, tile), tray[lo:])
		} else {
			reduce.Copy(part(dst, lo, tile), tray[lo:])
		}
		reduce.Copy(tray[lo:], part(src, lo, tile))
	}
}

// forget drops the program's buffers from the scratch, so that they can be collected.
func (w *worker) forget() {
	clear(w.srcs)
	clear(w.dsts)
}

// maxPass bounds the bytes that one run of a schedule reduces.
const maxPass = 4 << 20

// allReduceByMessages runs a schedule on one stretch after another, so that results are sent on while
// they are still in cache, and the half types need little room to travel as float32.
func (w *worker) allReduceByMessages(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	pass := max(min(w.size*w.group.Executor().Chunk(), maxPass)/k.WideSize, 1) * k.Size
	for lo := 0; lo == 0 || lo < len(src); lo += pass {
		in, result := part(src, lo, pass), part(dst, lo, pass)
		count, out := len(in)/k.Size, result
		if k.WideSize != k.Size {
			out = schedule.Resize(&w.wide, count*k.WideSize)
			k.Widen(out, in)
			in = out
		}
		err := w.run(ctx, schedule.AllReduce, schedule.Task{
			Shape: schedule.Shape{Count: count}, Buffers: [3][]byte{schedule.In: in, schedule.Out: out},
			ElemSize: k.WideSize, Folder: k,
		})
		if err != nil {
			return err
		}
		k.Finish(result, out, w.size)
	}
	return nil
}
