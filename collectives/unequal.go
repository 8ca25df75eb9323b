package collectives

import (
	"context"
	"fmt"
	"slices"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/schedule"
)

// What the V forms share. They exchange their lengths by the equal form, and then their data.

// lengths returns room for the lengths that this rank sends and receives.
func (w *worker) lengths(sent, received int) (in, out []uint64) {
	for i, n := range [...]int{schedule.In: sent, schedule.Out: received} {
		w.counts[i] = slices.Grow(w.counts[i][:0], n)[:n]
	}
	return w.counts[schedule.In], w.counts[schedule.Out]
}

// setBlocks sets the list of a buffer's blocks to the given slices, and returns it.
func setBlocks[S ~[]T, T any](w *worker, buffer schedule.Buffer, list []S) [][]byte {
	blocks := w.blocks[buffer][:0]
	for _, s := range list {
		blocks = append(blocks, elem.Bytes(s))
	}
	w.blocks[buffer] = blocks
	return blocks
}

// receiveInto runs the second phase of a call, whose blocks of In are set. It makes the blocks of Out
// from rank first on fit the counts, has move fill them, and only then stores them in dst.
func receiveInto[S ~[]T, T any](ctx context.Context, w *worker, dst []S, counts []uint64, first int, move func() error) error {
	defer w.forget()
	blocks := w.cutBlocks(schedule.Out, nil)[first:]
	for i, s := range dst {
		size, err := elem.Span(counts[i], elem.SizeOf[T]())
		switch {
		case err != nil:
			return fmt.Errorf("rank %d has %d elements to send: %w", first+i, counts[i], err)
		case int(counts[i]) > cap(s):
			s = slices.Grow(S(nil), int(counts[i]))
		}
		blocks[i] = elem.Bytes(s[:cap(s)])[:size]
	}
	return w.secondPhase(ctx, w.checkFilled(), func() error {
		if err := move(); err != nil {
			return err
		}
		for i, s := range dst {
			dst[i] = refit(s, int(counts[i]), blocks[i])
		}
		return nil
	})
}

// refit returns s with n elements, which are in b if s has no room for them.
func refit[S ~[]T, T any](s S, n int, b []byte) S {
	switch {
	case n <= cap(s):
		return s[:n]
	case len(b) == 0: // the elements have no size
		return make(S, n)
	}
	return elem.Slice[T](b[:cap(b)])[:n]
}
