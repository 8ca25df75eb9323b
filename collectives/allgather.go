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

// AllGather fills every rank's dst with all ranks' src, in rank order. len(dst) must be
// c.Size()*len(src), and src may be this rank's own block of dst.
func AllGather[T any](ctx context.Context, c *comm.Comm, dst, src []T) error {
	t, err := elem.Of[T]()
	return takeTurn(ctx, c, call.New(call.AllGather, t, len(src), 0, 0), cmp.Or(err, checkBlocks(c, "dst", dst, "src", src)),
		func(w *worker) error { return w.allGather(ctx, elem.Bytes(dst), elem.Bytes(src)) })
}

// AllGatherV fills every rank's dst[i] with rank i's src, whatever its length. len(dst) must be c.Size().
func AllGatherV[T any](ctx context.Context, c *comm.Comm, dst [][]T, src []T) error {
	t, err := elem.Of[T]()
	return takeTurn(ctx, c, call.New(call.AllGatherV, t, 0, 0, 0), cmp.Or(err, checkList(c, "dst", dst)),
		func(w *worker) error { return allGatherV(ctx, w, dst, src) })
}

func allGatherV[T any](ctx context.Context, w *worker, dst [][]T, src []T) error {
	mine, counts := w.lengths(1, w.size)
	mine[0] = uint64(len(src))
	if err := w.allGather(ctx, elem.Bytes(counts), elem.Bytes(mine)); err != nil {
		return err
	}
	w.oneBlock(schedule.In, elem.Bytes(src), w.rank)
	return receiveInto(ctx, w, dst, counts, 0, func() error { return w.allGatherBlocks(ctx, elem.Bytes(src)) })
}

func (w *worker) allGather(ctx context.Context, dst, src []byte) error {
	switch {
	case w.atOnce(len(src)):
		theirs, err := w.showAll(ctx, src)
		if err == nil {
			w.collate(dst, src, theirs, 0)
		}
		return err
	case w.flat && w.size == 2:
		return w.allGatherPair(ctx, dst, src)
	case w.islands.widest == 1 && w.size > 1: // with no island to pass through, blocks land in place
		task := copying(dst, src, len(src), 0)
		return w.run(ctx, schedule.AllGather, &task)
	}
	defer w.forget()
	w.cutBlocks(schedule.Out, dst)
	return w.allGatherBlocks(ctx, src)
}

// allGatherPair is an exchange in which both blocks are src. With one reader, trays beat the outbox.
func (w *worker) allGatherPair(ctx context.Context, dst, src []byte) error {
	defer w.forget()
	for i := range w.parts {
		w.parts[i], w.results[i] = single(src), single(dst[i*len(src):][:len(src)])
	}
	return w.flatExchange(ctx, w.results, w.parts, exchangeBuffers{Offer: arena.Offer{Src: src, Made: true}, block: len(src), alike: true})
}

// allGatherBlocks fills the blocks of Out. Between islands each rank gathers a column, for all of its own.
func (w *worker) allGatherBlocks(ctx context.Context, src []byte) error {
	blocks := w.blocks[schedule.Out]
	stream := w.streams(joined(blocks).size)
	if w.flat {
		vectors(w.parts, blocks)
		return w.flatAllGather(ctx, single(src), stream)
	}

	var strip int
	for lo, end := 0, longest(blocks); lo == 0 || lo < end; lo += strip {
		strip = w.stripSize(blocks, lo, 1, 1)
		own := part(src, lo, strip)
		for first := 0; first < w.islands.widest; first, own = first+w.near, nil {
			shape := w.cutColumns(blocks, first, lo, strip, 1)
			column := schedule.Resize(&w.wide, w.parts[w.seat].size)
			if first+w.seat < w.islands.widest {
				task := copying(column, own, 0, 0)
				task.Shape = shape
				if err := w.across(ctx, schedule.AllGather, first+w.seat, &task); err != nil {
					return err
				}
			}
			if err := w.flatAllGather(ctx, single(column), stream); err != nil {
				return err
			}
		}
	}
	return nil
}

// flatAllGather fills each of w.parts with the src of the island's rank in that seat. Each stages its
// own a chunk at a time, or reads the others' where they lie. A src in several runs must be in place.
func (w *worker) flatAllGather(ctx context.Context, src vector, stream bool) error {
	a, end := w.arena, 0
	if a == nil {
		w.parts[0].write(src.head, stream)
		return nil
	}
	for _, p := range w.parts {
		end = max(end, p.size)
	}
	chunk := min(end, a.Sizes().Outbox)
	stage := func() error {
		for offset, run := range src.part(0, chunk).runs {
			w.courier.Copy(a.Outbox(chunk)[offset:], run)
		}
		return a.Sync(ctx)
	}

	done, err := a.Open(ctx, arena.Offer{Src: src.head, Made: end > w.small && src.contiguous()}, func(srcs, _ [][]byte) error {
		return w.inBatches(ctx, 0, end, func(lo, hi int) {
			for i, theirs := range srcs {
				w.parts[i].from(lo).write(part(theirs, lo, hi-lo), stream)
			}
		})
	}, stage)

	for !done && err == nil {
		for i, p := range w.parts {
			if i != w.seat {
				p.write(a.Inbox(i, chunk), stream)
			} else if src.contiguous() {
				p.write(part(src.head, 0, chunk), stream)
			}
			w.parts[i] = p.from(chunk)
		}
		if end -= chunk; end <= 0 {
			break
		}
		src = src.from(chunk)
		err = stage()
	}
	return err
}
