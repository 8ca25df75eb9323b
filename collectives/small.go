package collectives

import (
	"context"

	"github.com/tutti-go/tutti/collectives/internal/arena"
	"github.com/tutti-go/tutti/internal/reduce"
)

// Small calls take a single round. Their time is that of a cache line or two between cores, beside which
// every instruction shows, so they use the arena's own lists of what each seat has given. Such a list is
// called theirs: its entries may be longer than what was given, and this rank's own means nothing.

// atOnce reports whether a single round is the best way for all ranks to give all so many bytes.
func (w *worker) atOnce(size int) bool { return w.fits(size * (w.size - 1)) }

// showAll gives a small src to the whole island.
func (w *worker) showAll(ctx context.Context, src []byte) (theirs [][]byte, err error) {
	a := w.arena
	if len(src) <= arena.Inline {
		copy(a.Outbox(len(src)), src)
		err = a.Sync(ctx)
		return a.Inboxes(len(src)), err
	}
	for i, tray := range a.Trays() {
		if i != w.seat {
			copy(tray, src)
		}
	}
	err = a.Swap(ctx)
	return a.Trays(), err
}

// deal gives each rank of the island its small block of src. The blocks for this rank start at an
// offset in theirs.
func (w *worker) deal(ctx context.Context, src []byte, n int) (theirs [][]byte, at int, err error) {
	if len(src) <= arena.Inline {
		theirs, err = w.showAll(ctx, src)
		return theirs, w.seat * n, err
	}
	a := w.arena
	for i, tray := range a.Trays() {
		if i != w.seat {
			copy(tray, src[i*n:][:n])
		}
	}
	err = a.Swap(ctx)
	return a.Trays(), 0, err
}

// fold reduces this rank's own input, and those at an offset in theirs, into dst.
func (w *worker) fold(k *reduce.Kernel, dst, own []byte, theirs [][]byte, at int) {
	if len(theirs) == 2 {
		a, b := own, theirs[1-w.seat][at:]
		if w.seat == 1 {
			a, b = b, a
		}
		if k.Pair(dst, a, b) {
			return
		}
	}
	for i := range theirs {
		w.srcs[i] = theirs[i][at:][:len(dst)]
	}
	w.srcs[w.seat], w.dsts[0] = own[:len(dst)], dst
	w.tree.Reduce(k, w.dsts[:1], w.srcs, w.size, false)
	w.srcs[w.seat], w.dsts[0] = nil, nil
}

// collate copies this rank's own block, and those at an offset in theirs, into dst.
func (w *worker) collate(dst, own []byte, theirs [][]byte, at int) {
	for i, block := range theirs {
		if block = block[at:]; i == w.seat {
			block = own
		}
		dst = dst[copy(dst, block[:len(own)]):]
	}
}
