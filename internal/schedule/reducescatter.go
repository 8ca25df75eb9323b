package schedule

// ReduceScatter has the algorithms that put the reduction of one block of all ranks' In into that
// block of its rank's Out. The other blocks of Out are scratch.
var ReduceScatter = Menu{
	{Name: "bruck", Steps: func(dst []Step, s Shape) []Step { return reverseBruck(dst, s, s.blocks) }},
	{Name: "ring", Steps: func(dst []Step, s Shape) []Step { return accumulate(dst, s, s.blocks) }},
	{Name: "blocks-doubling", Steps: onWhole(inBlocks(doubling)), Traits: Ordered},
	{Name: "blocks-halving", Steps: onWhole(inBlocks(halving)), Traits: Ordered},
	{Name: "tree", Steps: onWhole(treeAllReduce), Traits: Ordered},
	{Name: "transpose", Steps: transposeReduce, Traits: Ordered},
}

// reverseBruck reduces each part into its own rank's Out, in a logarithmic number of rounds and with
// the fewest bytes for any number of ranks.
func reverseBruck(dst []Step, s Shape, parts layout) []Step {
	dst = append(dst, local(parts(Out, 0, s.Size), parts(In, 0, s.Size)))
	return reverse(bruck(dst, s, parts), len(dst), MineFirst)
}

// onWhole has an allreduce do the job, which gives every rank the other blocks as well.
func onWhole(allReduce Steps) Steps {
	return func(dst []Step, s Shape) []Step { return allReduce(dst, s.whole()) }
}

// transposeReduce sends each block straight to its rank, which reduces all that it gets by itself.
func transposeReduce(dst []Step, s Shape) []Step {
	dst, slot := transpose(dst, s, s.blocks)
	for distance := 1; distance < s.Size; distance *= 2 {
		for i := 0; i+distance < s.Size; i += 2 * distance {
			dst = append(dst, Step{To: None, From: None, Send: slot.of(i + distance), Recv: slot.of(i), Fold: MineFirst, Mine: slot.of(i)})
		}
	}
	return append(dst, local(s.block(Out, s.Rank), slot.of(0)))
}

// slots is the length of the ranges of Tmp that hold something from each rank.
type slots int

func (n slots) of(rank int) Range { return Range{Tmp, rank * int(n), (rank + 1) * int(n)} }

// transpose gives this rank its own part of every rank's In.
func transpose(dst []Step, s Shape, parts layout) ([]Step, slots) {
	slot := slots(parts(In, s.Rank, s.Rank+1).Len())
	return pairwise(dst, s, func(peer int) (out, in Range) { return parts(In, peer, peer+1), slot.of(peer) }), slot
}
