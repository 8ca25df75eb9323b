package bench

import (
	"slices"

	"github.com/tutti-go/tutti/collectives"
)

// terms returns this rank's input to a reduction.
func (s setup) terms() pattern {
	return tabulate(s.datatype, func(i int) float64 { return float64(s.reduction.term(s.rank, s.ranks, i)) })
}

// reduced returns the combination of the inputs of the first n ranks.
func (s setup) reduced(n int) pattern {
	return tabulate(s.datatype, func(i int) float64 { return s.reduction.result(n, s.ranks, i) })
}

// planPrefix plans a call that gives this rank the combination of the first n ranks.
func planPrefix(s setup, n int) trial {
	src := s.choose(s.src, s.dst)
	return trial{dst: s.dst, src: src, inputs: []region{{src, s.terms()}}, outputs: []region{{s.dst, s.reduced(n)}}}
}

func planAllReduce(s setup) trial { return planPrefix(s, s.ranks) }
func planScan(s setup) trial      { return planPrefix(s, s.rank+1) }

func planExScan(s setup) trial {
	t := planPrefix(s, s.rank)
	if op := s.reduction.op; s.rank == 0 && (op == collectives.Min || op == collectives.Max || op == collectives.And) {
		t.outputs = nil // These identities are limits of the type, which a pattern cannot express.
	}
	return t
}

func planReduce(s setup) trial {
	t := planAllReduce(s)
	if !s.isRoot() {
		t.dst, t.outputs = nil, nil
	}
	return t
}

func planReduceScatter(s setup) trial {
	blocks := s.blocks(s.src)
	dst := s.choose(s.dst[:len(blocks[s.rank])], blocks[s.rank])
	return trial{
		dst: dst, src: s.src, srcs: blocks,
		inputs:  []region{{s.src, s.terms()}},
		outputs: []region{{dst, s.reduced(s.ranks).from(offset(blocks, s.rank))}},
	}
}

func planAllReduceMany(s setup) trial {
	const pieces = 16
	s.inPlace = true
	t := planAllReduce(s)
	t.dsts = s.cut(s.dst, pieces, func(i int) int { return i + 1 })
	slices.Reverse(t.dsts) // In order, they could be handled as one slice.
	return t
}
