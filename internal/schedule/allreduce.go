package schedule

// AllReduce has the algorithms that put the reduction of all ranks' In into every rank's Out. Each
// element is either reduced by one rank, or by all in the same order, so all get the same bits.
var AllReduce = Menu{
	{"doubling", inCube(doubling)},
	{"halving", inCube(halving)},
	{"ring", ringAllReduce},
}

// A cube is a power of two of the ranks, which stand for all of them.
type cube struct {
	Shape
	index, size int
	pairs       int    // the first so many members each stand for two neighbouring ranks
	source      Buffer // where this member's contribution is
}

// member returns the rank of the member whose index differs from this one's by a bit.
func (c cube) member(bit int) int {
	index := c.index ^ bit
	if index < c.pairs {
		return 2*index + 1
	}
	return index + c.pairs
}

// inCube adapts steps that need a power of two of ranks to any number. Each surplus rank hands its
// data to its neighbour first, and gets the result from it last.
func inCube(steps func([]Step, cube) []Step) func([]Step, Shape) []Step {
	return func(dst []Step, s Shape) []Step {
		c := cube{Shape: s, size: floorPow2(s.Size), source: In}
		c.pairs = s.Size - c.size
		switch {
		case s.Rank >= 2*c.pairs:
			c.index = s.Rank - c.pairs
			return steps(dst, c)
		case s.Rank%2 == 0:
			return append(dst, send(s.Rank+1, s.all(In)), recv(s.Rank+1, s.all(Out)))
		}
		c.index, c.source = s.Rank/2, Out
		dst = append(dst, recv(s.Rank-1, s.all(Out)).folding(s.Rank, s.all(In)))
		return append(steps(dst, c), send(s.Rank-1, s.all(Out)))
	}
}

// doubling swaps everything with one member after another: the fewest rounds, and the most bytes.
func doubling(dst []Step, c cube) []Step {
	mine := c.all(c.source)
	for bit := 1; bit < c.size; bit *= 2 {
		peer := c.member(bit)
		dst = append(dst, Step{To: peer, From: peer, Send: mine, Recv: c.all(Out)}.folding(c.Rank, mine))
		mine = c.all(Out)
	}
	return dst
}

// halving gives away half of what is left in each round, then retraces its steps with the results:
// twice the rounds, and the fewest bytes.
func halving(dst []Step, c cube) []Step {
	first := len(dst)
	keep := c.all(c.source)
	for bit := 1; bit < c.size; bit *= 2 {
		give, middle := keep, keep.Lo+keep.Len()/2
		if c.index&bit == 0 {
			keep.Hi, give.Lo = middle, middle
		} else {
			keep.Lo, give.Hi = middle, middle
		}
		peer := c.member(bit)
		dst = append(dst, Step{To: peer, From: peer, Send: give, Recv: keep.in(Out)}.folding(c.Rank, keep))
		keep = keep.in(Out)
	}
	for i := len(dst) - 1; i >= first; i-- {
		dst = append(dst, Step{To: dst[i].To, From: dst[i].From, Send: dst[i].Recv, Recv: dst[i].Send.in(Out)})
	}
	return dst
}

// ringAllReduce passes each share once round the ring to reduce it and once to spread it: the fewest
// bytes for any number of ranks, and only between neighbours.
func ringAllReduce(dst []Step, s Shape) []Step {
	source := In
	for i := 1; i < s.Size; i++ {
		out, in := s.ahead(-i), s.ahead(-i-1)
		dst = append(dst, Step{
			To: s.ahead(1), Send: s.shares(source, out, out+1),
			From: s.ahead(-1), Recv: s.shares(Out, in, in+1),
			Fold: TheirsFirst, Mine: s.shares(In, in, in+1),
		})
		source = Out
	}
	return circulate(dst, s, s.shares)
}
