package schedule

import "math/bits"

// A Shape is one rank's view of a call.
type Shape struct {
	Rank, Size int
	Count      int // elements in all, or for each rank where a buffer has a block for each
	Root       int
}

// An Algorithm is one way to carry out a collective among two or more ranks.
type Algorithm struct {
	Name string

	// Steps appends one rank's steps to dst.
	Steps func(dst []Step, s Shape) []Step
}

// A Step is a send and a receive that proceed together. A rank takes its steps in order, and a step
// may not end before its peers have reached theirs. The n-th send from one rank to another pairs
// with the n-th receive, and has the same length.
//
// A step with neither peer is local: Send stands for what arrives.
type Step struct {
	To, From   int
	Send, Recv Range
	Fold       Fold
	Mine       Range // what arrives is folded with this, and the result goes to Recv
}

// None is the peer of a step that does not send, or does not receive.
const None = -1

// A Fold says what to do with what arrives.
type Fold uint8

// The folds.
const (
	Copy        Fold = iota
	MineFirst        // mine·theirs
	TheirsFirst      // theirs·mine
)

// A Buffer is one of the three that steps address.
type Buffer uint8

// The buffers. In is never written, but may be the same memory as Out, or as the rank's block of it.
const (
	In Buffer = iota
	Out
	Tmp
)

// A Range is some elements of a buffer.
type Range struct {
	Buffer Buffer
	Lo, Hi int
}

// Len returns the number of elements.
func (r Range) Len() int { return r.Hi - r.Lo }

func (r Range) in(b Buffer) Range { return Range{b, r.Lo, r.Hi} }

func send(to int, r Range) Step   { return Step{To: to, From: None, Send: r} }
func recv(from int, r Range) Step { return Step{To: None, From: from, Recv: r} }
func local(dst, src Range) Step   { return Step{To: None, From: None, Send: src, Recv: dst} }

// folding makes a step combine what arrives with mine, the lower rank's operand first.
func (s Step) folding(rank int, mine Range) Step {
	s.Mine, s.Fold = mine, MineFirst
	if s.From < rank {
		s.Fold = TheirsFirst
	}
	return s
}

// all returns the first Count elements of a buffer.
func (s Shape) all(b Buffer) Range { return Range{b, 0, s.Count} }

// blocks returns the blocks of ranks lo to hi, in a buffer that has Count elements for each rank.
func (s Shape) blocks(b Buffer, lo, hi int) Range { return Range{b, lo * s.Count, hi * s.Count} }

// shares returns the shares lo to hi, when the Count elements of a buffer are cut into Size.
func (s Shape) shares(b Buffer, lo, hi int) Range {
	return Range{b, Share(s.Count, s.Size, lo), Share(s.Count, s.Size, hi)}
}

// Share returns where the i-th of n nearly equal shares of count elements starts.
func Share(count, n, i int) int { return count/n*i + min(i, count%n) }

// ahead returns the rank that is some way further round the ring; the distance may be negative.
func (s Shape) ahead(distance int) int { return ((s.Rank+distance)%s.Size + s.Size) % s.Size }

// floorPow2 returns the largest power of two that is at most n.
func floorPow2(n int) int { return 1 << (bits.Len(uint(n)) - 1) }
