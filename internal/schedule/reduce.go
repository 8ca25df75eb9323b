package schedule

// Reduce has the algorithms that put the reduction of all ranks' In into the root's Out. The other
// ranks use theirs as scratch.
var Reduce = Menu{
	{Name: "binomial", Steps: rooted(fanIn)},
	{Name: "bruck-gather", Steps: rooted(func(dst []Step, s Shape) []Step { return collect(reverseBruck(dst, s, s.shares), s) })},
	{Name: "tree", Steps: treeReduce, Traits: Ordered},
	{Name: "ordered-halving", Steps: orderedHalving, Traits: Ordered},
	{Name: "ring-gather", Steps: rooted(func(dst []Step, s Shape) []Step { return collect(accumulate(dst, s, s.shares), s) }), Traits: Linear},
}

// fanIn reduces up the binomial tree at rank 0, nearest child first, which is [Ordered].
func fanIn(dst []Step, s Shape) []Step {
	mine, span := s.all(In), s.span()
	for distance := 1; distance < span && s.Rank+distance < s.Size; distance *= 2 {
		dst = append(dst, recv(s.Rank+distance, s.all(Out)).folding(s.Rank, mine))
		mine = s.all(Out)
	}
	if s.Rank != 0 {
		dst = append(dst, send(s.Rank-span, mine))
	}
	return dst
}

// collect brings each rank's share of Out up the binomial tree.
func collect(dst []Step, s Shape) []Step { return reverse(fanOut(dst, s, s.shares), len(dst), Copy) }

// treeReduce keeps the tree at rank 0 whatever the root, since turning the ring would change the order.
func treeReduce(dst []Step, s Shape) []Step {
	switch dst = fanIn(dst, s); {
	case s.Root == 0:
	case s.Rank == 0:
		dst = append(dst, send(s.Root, s.all(Out)))
	case s.Rank == s.Root:
		dst = append(dst, recv(0, s.all(Out)))
	}
	return dst
}
