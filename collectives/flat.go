package collectives

import (
	"context"

	"github.com/tutti-go/tutti/internal/schedule"
)

// What the flat algorithms share.

const (
	// line is the unit in which ranks divide a buffer, so that no two write one cache line.
	// Every number's size divides it.
	line = 64

	// streamSize is the size of an island's results together from which they will have left the cache
	// before anybody reads them, so that they may as well go straight to memory.
	streamSize = 8 << 20

	// batchSize is how much a rank works on between looks at its context.
	batchSize = 1 << 20
)

// share returns the bounds of the i-th of n shares of size bytes.
func share(size, n, i int) (lo, hi int) {
	lines := (size + line - 1) / line
	return min(schedule.Share(lines, n, i)*line, size), min(schedule.Share(lines, n, i+1)*line, size)
}

// perRank returns the length of the longest of n shares of size bytes.
func perRank(size, n int) int { return (size + n*line - 1) / (n * line) * line }

// fits reports whether the ranks work flat, and so many bytes are few enough for a single round.
func (w *worker) fits(size int) bool { return w.flat && w.arena != nil && size <= w.small }

// streams reports whether results of this size on each rank of the island should bypass the cache.
func (w *worker) streams(size int) bool { return size*w.near >= streamSize }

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

// move copies between two ranks' own buffers, which have one length.
func (w *worker) move(ctx context.Context, dst, src []byte, stream bool) error {
	return w.inBatches(ctx, 0, len(dst), func(lo, hi int) { deliver(dst[lo:hi], src[lo:hi], stream) })
}

// turnOver empties a tray into dst and fills it from src, each line while it is in the nearest cache.
func turnOver(tray []byte, dst, src vector, stream bool) {
	const tile = 8 << 10
	for ; len(tray) > 0 && dst.size+src.size > 0; dst, src = dst.from(tile), src.from(tile) {
		here := part(tray, 0, tile)
		dst.write(here, stream)
		src.read(here)
		tray = tray[len(here):]
	}
}
