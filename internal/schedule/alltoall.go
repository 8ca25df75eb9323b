package schedule

// AllToAll has the algorithms that put block j of rank i's In into block i of rank j's Out.
var AllToAll = Menu{
	{Name: "pairwise", Steps: pairwiseAllToAll},
	{Name: "bruck", Steps: bruckAllToAll, Traits: Bulky},
}

// Sparse is the part of [AllToAll] that can run on [Task.Blocks].
var Sparse = Menu{AllToAll[0]}

func pairwiseAllToAll(dst []Step, s Shape) []Step {
	return pairwise(dst, s, func(peer int) (out, in Range) { return s.block(In, peer), s.block(Out, peer) })
}

// pairwise has every rank meet every rank once, itself included. Both directions share a step, so
// what arrives may take the place of what leaves.
func pairwise(dst []Step, s Shape, with func(peer int) (out, in Range)) []Step {
	for round := range s.Size {
		peer := (round - s.Rank + s.Size) % s.Size
		out, in := with(peer)
		if peer == s.Rank {
			peer = None
		}
		dst = append(dst, exchange(peer, out, in))
	}
	return dst
}

// bruckAllToAll forwards each block by the bits of the distance that it has to go: logarithmic rounds,
// in each of which half of all blocks move. Tmp has the blocks by that distance, then a packet.
func bruckAllToAll(dst []Step, s Shape) []Step {
	dst = turn(dst, s, s.Rank)
	for bit := 1; bit < s.Size; bit *= 2 {
		first, end := len(dst), s.Size
		for lo := bit; lo < s.Size; lo += 2 * bit {
			n := min(bit, s.Size-lo)
			dst = append(dst, local(s.blocks(Tmp, end, end+n), s.blocks(Tmp, lo, lo+n)))
			end += n
		}
		packing, packet := dst[first:], s.blocks(Tmp, s.Size, end)
		dst = append(dst, Step{To: s.ahead(bit), From: s.ahead(-bit), Send: packet, Recv: packet})
		dst = reverse(append(dst, packing...), len(dst), Copy)
	}
	for distance := range s.Size {
		dst = append(dst, local(s.block(Out, s.ahead(-distance)), s.block(Tmp, distance)))
	}
	return dst
}
