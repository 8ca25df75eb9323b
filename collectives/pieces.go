package collectives

import "github.com/tutti-go/tutti/internal/schedule"

// How the ranks of an island share its traffic with the others.
//
// A buffer that all ranks have is cut into pieces, and each island hands piece p to its rank in seat
// p modulo its size. So an island of any size takes the pieces in turns, one for each of its ranks.
// Piece p waits only for earlier ones on any island, so islands of unequal size never deadlock.
//
// A buffer with a block for each rank is cut into columns instead: column p has the blocks of the
// ranks in seat p. Columns are handed out like pieces, which gives each rank the one with its block.

// pieceSize returns the length of the pieces of size bytes, whose elements are unit bytes long and
// travel as wide bytes.
func (w *worker) pieceSize(size, unit, wide int) int {
	room := w.group.Executor().Piece(len(w.islands.ranks)) / min(w.islands.widest, 2) // an island's pieces share its cache
	most := max(room/wide, 1) * unit
	return min(perRank(max(size, w.leastPiece*w.islands.widest), w.islands.widest), most)
}

// stripSize is like pieceSize for the strip from lo on of each block that goes into a column at one
// time. Blocks that have run out leave more room for the rest.
func (w *worker) stripSize(blocks [][]byte, lo, unit, wide int) int {
	n, left := len(w.islands.ranks), 0
	for _, b := range blocks {
		if len(b) > lo {
			left++
		}
	}
	return max(w.group.Executor().Piece(n)/max(min(n, left), 1)/wide, 1) * unit
}

// cutPieces sets w.parts to the next turn's pieces of v.
func (w *worker) cutPieces(v vector, piece int) {
	for i := range w.parts {
		w.parts[i], v = v.part(0, piece), v.from(piece)
	}
}

// cutColumns sets w.parts to a strip of the columns from first on, and returns the shape of this
// rank's in elements of unit bytes.
func (w *worker) cutColumns(blocks [][]byte, first, lo, strip, unit int) schedule.Shape {
	n := len(w.islands.ranks)
	w.runs = w.runs[:0]
	for i := range w.parts {
		w.runs = w.islands.column(w.runs, blocks, first+i, lo, strip)
		w.parts[i] = joined(w.runs[i*n:])
	}
	w.offsets = append(w.offsets[:0], 0)
	for i, run := range w.runs[w.seat*n:][:n] {
		w.offsets = append(w.offsets, w.offsets[i]+len(run)/unit)
	}
	return schedule.Shape{Count: w.offsets[n] / n, Offsets: w.offsets}
}

// cutBlocks sets the list of a buffer's blocks to the equal parts of b, and returns it.
func (w *worker) cutBlocks(buffer schedule.Buffer, b []byte) [][]byte {
	blocks, n := w.blocks[buffer][:0], len(b)/w.size
	for rank := range w.size {
		blocks = append(blocks, b[rank*n:][:n])
	}
	w.blocks[buffer] = blocks
	return blocks
}

// oneBlock sets the list of a buffer's blocks to have b for one rank and nothing for the others.
func (w *worker) oneBlock(buffer schedule.Buffer, b []byte, rank int) {
	w.cutBlocks(buffer, nil)[rank] = b
}

// longest returns the length of the longest block.
func longest(blocks [][]byte) (n int) {
	for _, b := range blocks {
		n = max(n, len(b))
	}
	return n
}

// vectors sets each of list to the block of the same index.
func vectors(list []vector, blocks [][]byte) {
	for i, b := range blocks {
		list[i] = single(b)
	}
}
