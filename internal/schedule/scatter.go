package schedule

// Scatter has the algorithms that put each block of the root's In into its rank's Out.
var Scatter = Menu{
	{Name: "linear", Steps: linearScatter},
	{Name: "binomial", Steps: rooted(binomialScatter), Traits: Bulky},
}

// Gather has the algorithms that put each rank's In into its block of the root's Out.
var Gather = Menu{
	{Name: "linear", Steps: inverted(linearScatter)},
	{Name: "binomial", Steps: inverted(rooted(binomialScatter)), Traits: Bulky},
}

func linearScatter(dst []Step, s Shape) []Step {
	if s.Rank != s.Root {
		return append(dst, recv(s.Root, s.all(Out)))
	}
	for i := 1; i < s.Size; i++ {
		dst = append(dst, send(s.ahead(i), s.block(In, s.ahead(i))))
	}
	return append(dst, local(s.all(Out), s.block(In, s.Rank)))
}

// binomialScatter keeps the blocks of a rank's subtree in Tmp, its own first.
func binomialScatter(dst []Step, s Shape) []Step {
	subtree := func(_ Buffer, lo, hi int) Range { return s.blocks(Tmp, lo-s.Rank, hi-s.Rank) }
	if s.Rank == 0 {
		dst = turn(dst, s, s.Root)
	}
	return append(fanOut(dst, s, subtree), local(s.all(Out), s.all(Tmp)))
}

// turn copies the blocks of In to Tmp, starting from the given one and wrapping around.
func turn(dst []Step, s Shape, first int) []Step {
	rest := s.Size - first
	return append(dst,
		local(s.blocks(Tmp, 0, rest), s.blocks(In, first, s.Size)),
		local(s.blocks(Tmp, rest, s.Size), s.blocks(In, 0, first)))
}
