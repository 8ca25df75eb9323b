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

// allReduceAtOnce takes one round: every rank publishes all of its input and reduces everyone's.
func (w *worker) allReduceAtOnce(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	a := w.arena
	copy(a.Outbox(len(src)), src)
	if err := a.Sync(ctx); err != nil {
		return err
	}
	for i := range w.srcs {
		w.srcs[i] = a.Inbox(i, len(src))
	}
	w.srcs[a.Index()], w.dsts[0] = src, dst
	w.tree.Reduce(k, w.dsts[:1], w.srcs, w.size, false)
	w.srcs[a.Index()], w.dsts[0] = nil, nil
	return nil
}

// allReduceByShares has each rank reduce a share for all.
//
// Buffers within reach are read and written where they lie. Others go through the stage in chunks,
// with a piece of each chunk for each rank, in a pipeline of one round a chunk: a rank stages the
// others' pieces of one chunk, reduces its own piece of the chunk before, and copies out the others'
// results of the chunk before that. It never stages its own piece, so its result goes in that place.
func (w *worker) allReduceByShares(ctx context.Context, k *reduce.Kernel, dst, src []byte) error {
	a := w.arena
	me, n := a.Index(), a.Size()
	_, piece := share(len(src), n, 0)
	piece = min((piece+line-1)&^(line-1), a.Capacity()/n&^(line-1))
	chunk := n * piece
	stream := len(dst) >= streamSize && !elem.Same(dst, src)
	defer w.forget()

	stage := func(lo int) {
		out := a.Outbox(chunk)
		for i := range n {
			if i != me {
				reduce.Copy(out[i*piece:], part(src, lo+i*piece, piece))
			}
		}
	}
	done, err := a.Open(ctx, src, dst, func(srcs, dsts [][]byte) error {
		lo, hi := share(len(src), n, me)
		return w.inBatches(ctx, lo, hi, func(lo, hi int) {
			for i := range n {
				w.srcs[i], w.dsts[i] = srcs[i][lo:hi], dsts[(me+i)%n][lo:hi]
			}
			w.tree.Reduce(k, w.dsts, w.srcs, w.size, stream)
		})
	}, func() { stage(0) })

	for lo := 0; !done && err == nil; lo += chunk {
		if mine := part(src, lo+me*piece, piece); len(mine) > 0 {
			for i := range n {
				w.srcs[i] = a.Inbox(i, chunk)[me*piece:][:len(mine)]
			}
			w.srcs[me] = mine
			w.dsts[0], w.dsts[1] = part(dst, lo+me*piece, piece), a.Outbox(chunk)[me*piece:][:len(mine)]
			w.tree.Reduce(k, w.dsts[:2], w.srcs, w.size, stream)
		}
		for i := 0; lo > 0 && i < n; i++ {
			if result := part(dst, lo-chunk+i*piece, piece); i != me && stream {
				reduce.Stream(result, a.Inbox(i, chunk)[i*piece:])
			} else if i != me {
				reduce.Copy(result, a.Inbox(i, chunk)[i*piece:])
			}
		}
		if done = lo >= len(src); !done {
			stage(lo + chunk)
			err = a.Next(ctx)
		}
	}
	return err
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
