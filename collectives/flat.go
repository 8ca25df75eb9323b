package collectives

import (
	"context"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/internal/schedule"
)

// What the flat algorithms share.

const (
	// line is the unit in which ranks divide a buffer, so that no two write one cache line.
	// Every number's size divides it.
	line = 64

	// streamSize is the size of all ranks' results together from which they will have left the cache
	// before anybody reads them, so that they may as well go straight to memory.
	streamSize = 8 << 20

	// batchSize is how much a rank works on between looks at its context.
	batchSize = 1 << 20
)

// part returns at most n bytes of b from lo on, which may be past its end.
func part(b []byte, lo, n int) []byte { return b[min(lo, len(b)):min(lo+n, len(b))] }

// share returns the bounds of the i-th of n shares of size bytes.
func share(size, n, i int) (lo, hi int) {
	lines := (size + line - 1) / line
	return min(schedule.Share(lines, n, i)*line, size), min(schedule.Share(lines, n, i+1)*line, size)
}

// deliver copies part of a result of the given size to where the program will read it.
func deliver(dst, src []byte, total int) {
	switch {
	case elem.Same(dst, src):
	case total >= streamSize:
		reduce.Stream(dst, src)
	default:
		reduce.Copy(dst, src)
	}
}

// inBatches calls fn on each batch of the bytes lo to hi, unless the call is interrupted.
func (w *worker) inBatches(ctx context.Context, lo, hi int, fn func(lo, hi int)) error {
	for ; lo+batchSize < hi; lo += batchSize {
		fn(lo, lo+batchSize)
		if err := w.arena.Interrupted(ctx); err != nil {
			return err
		}
	}
	fn(lo, hi)
	return nil
}
