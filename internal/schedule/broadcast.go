package schedule

// Broadcast has the algorithms that copy the root's Out to every rank's.
var Broadcast = Menu{
	{"binomial", rooted(func(dst []Step, s Shape) []Step {
		return fanOut(dst, s, func(b Buffer, _, _ int) Range { return s.all(b) })
	})},
	{"scatter-bruck", rooted(func(dst []Step, s Shape) []Step { return bruck(fanOut(dst, s, s.shares), s, s.shares) })},
	{"scatter-ring", rooted(func(dst []Step, s Shape) []Step { return circulate(fanOut(dst, s, s.shares), s, s.shares) })},
}

// rooted adapts steps that are written for root 0 to any root, by turning the ring.
func rooted(steps func([]Step, Shape) []Step) func([]Step, Shape) []Step {
	return func(dst []Step, s Shape) []Step {
		first, turned := len(dst), s
		turned.Rank = s.ahead(-s.Root)
		dst = steps(dst, turned)
		for i := first; i < len(dst); i++ {
			if step := &dst[i]; step.To != None {
				step.To = (step.To + s.Root) % s.Size
			}
			if step := &dst[i]; step.From != None {
				step.From = (step.From + s.Root) % s.Size
			}
		}
		return dst
	}
}

// span returns how many ranks, from this one on, its subtree of the binomial tree at rank 0 would
// have if the ranks did not run out.
func (s Shape) span() int {
	if s.Rank == 0 {
		return 2 * floorPow2(s.Size-1)
	}
	return s.Rank & -s.Rank
}

// fanOut sends down the binomial tree, to each rank the parts of Out that belong to its subtree.
func fanOut(dst []Step, s Shape, parts layout) []Step {
	span := s.span()
	if s.Rank != 0 {
		dst = append(dst, recv(s.Rank-span, parts(Out, s.Rank, min(s.Rank+span, s.Size))))
	}
	for span /= 2; span > 0; span /= 2 {
		if child := s.Rank + span; child < s.Size {
			dst = append(dst, send(child, parts(Out, child, min(child+span, s.Size))))
		}
	}
	return dst
}
