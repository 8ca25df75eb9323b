package schedule

// AllGather has the algorithms that put each rank's In into its block of every rank's Out.
var AllGather = Menu{
	{Name: "bruck", Steps: func(dst []Step, s Shape) []Step { return bruck(ownBlock(dst, s), s, s.blocks) }},
	{Name: "ring", Steps: func(dst []Step, s Shape) []Step { return circulate(ownBlock(dst, s), s, s.blocks) }},
}

func ownBlock(dst []Step, s Shape) []Step {
	own := s.block(Out, s.Rank)
	return append(dst, local(own, Range{In, 0, own.Len()}))
}

// bruck spreads each rank's part of Out in a logarithmic number of rounds. Before the round at some
// distance a rank has that many parts, from its own on, and it gets as many again from the rank that
// far ahead. Parts that wrap around the end travel in a second step, so nothing needs rotating.
func bruck(dst []Step, s Shape, parts layout) []Step {
	for distance := 1; distance < s.Size; distance *= 2 {
		n, to, from := min(distance, s.Size-distance), s.ahead(-distance), s.ahead(distance)
		dst = append(dst, Step{
			To: to, Send: parts(Out, s.Rank, min(s.Rank+n, s.Size)),
			From: from, Recv: parts(Out, from, min(from+n, s.Size)),
		})
		rest := Step{To: None, From: None}
		if s.Rank+n > s.Size {
			rest.To, rest.Send = to, parts(Out, 0, s.Rank+n-s.Size)
		}
		if from+n > s.Size {
			rest.From, rest.Recv = from, parts(Out, 0, from+n-s.Size)
		}
		if rest.To != None || rest.From != None {
			dst = append(dst, rest)
		}
	}
	return dst
}

// circulate spreads each rank's part of Out by passing it round the ring.
func circulate(dst []Step, s Shape, parts layout) []Step {
	for i := range s.Size - 1 {
		out, in := s.ahead(-i), s.ahead(-i-1)
		dst = append(dst, Step{
			To: s.ahead(1), Send: parts(Out, out, out+1),
			From: s.ahead(-1), Recv: parts(Out, in, in+1),
		})
	}
	return dst
}
