package collectives

import (
	"context"

	"github.com/tutti-go/tutti/collectives/internal/arena"
	"github.com/tutti-go/tutti/internal/schedule"
)

// An exchange moves a block, which may be empty, from each rank to each. Gathering, scattering and
// all-to-all are the same exchange with different blocks left empty.

// exchangeBuffers offers a way around the trays, where all blocks have one length: a rank fetches its
// block from any Src that is offered, and brings its block to any Dst.
type exchangeBuffers struct {
	arena.Offer
	block int
	alike bool // a Src is one block, for all
}

// exchange sends each block of In to its rank, and fills each block of Out from its rank.
func (w *worker) exchange(ctx context.Context, buffers exchangeBuffers) error {
	if !w.flat {
		return w.run(ctx, schedule.Sparse, &schedule.Task{Shape: schedule.Shape{Count: 1}, Blocks: &w.blocks})
	}
	vectors(w.parts, w.blocks[schedule.In])
	vectors(w.results, w.blocks[schedule.Out])
	return w.flatExchange(ctx, w.results, w.parts, buffers)
}

// flatExchange sends each of srcs to the island's rank in that seat, and fills each of dsts from it.
// It uses up both lists. All are contiguous.
func (w *worker) flatExchange(ctx context.Context, dsts, srcs []vector, buffers exchangeBuffers) error {
	a, me, total := w.arena, w.seat, 0
	for _, v := range dsts {
		total += v.size
	}
	stream := w.streams(total)
	if a == nil {
		deliver(dsts[0].head, srcs[0].head, stream)
		return nil
	}
	piece := a.Sizes().Tray
	swap := func() error {
		for i, v := range srcs {
			if i != me && v.size > piece {
				a.Extend()
			}
		}
		return a.Swap(ctx)
	}

	buffers.Made = buffers.Made && buffers.block > w.small
	done, err := a.Open(ctx, buffers.Offer, func(theirSrcs, theirDsts [][]byte) error {
		for step := range w.near {
			i := (me + step) % w.near // so that the ranks do not all start on one
			to, from := dsts[i].head, theirSrcs[i]
			if !buffers.alike {
				from = part(from, me*buffers.block, buffers.block)
			}
			if len(theirDsts[i]) > 0 {
				to, from = theirDsts[i][me*buffers.block:][:buffers.block], srcs[i].head
			}
			if len(from) > 0 {
				if err := w.move(ctx, to, from, stream); err != nil {
					return err
				}
			}
		}
		return nil
	}, func() error {
		for i, v := range srcs {
			if i != me {
				v.read(a.Tray(i, piece))
			}
		}
		return swap()
	})

	for !done && err == nil {
		done = !a.Extended()
		for i := range srcs {
			if i == me {
				dsts[i].write(part(srcs[i].head, 0, piece), stream)
			} else {
				turnOver(a.Tray(i, piece), dsts[i], srcs[i].from(piece), stream)
			}
			dsts[i], srcs[i] = dsts[i].from(piece), srcs[i].from(piece)
		}
		if done {
			return w.move(ctx, dsts[me].head, srcs[me].head, stream)
		}
		err = swap()
	}
	return err
}
