package bench

import (
	"context"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
)

// An operation is something to time.
type operation struct {
	name string
	plan func(context.Context, setup) trial
	// busFactor turns bytes over time into the load on each link, which compares across rank counts.
	busFactor func(ranks float64) float64

	reduces   bool // takes an op
	rooted    bool // takes a root
	inPlace   bool // has a second form, in place
	blocked   bool // the larger buffer has a block for each rank, and the count is that of a block
	roundTrip bool // the time is half of rank 0's, not the mean over ranks
	empty     bool // moves no data
}

var operations = []operation{
	{name: "allreduce", plan: planAllReduce, busFactor: twiceAllButOne, reduces: true, inPlace: true},
	{name: "broadcast", plan: planBroadcast, busFactor: once, rooted: true},
	{name: "allgather", plan: planAllGather, busFactor: allButOne, inPlace: true, blocked: true},
	{name: "barrier", plan: planBarrier, busFactor: once, empty: true},
	{name: "pingpong", plan: planPingPong, busFactor: once, roundTrip: true},
}

// Operations returns the names of what can be measured.
func Operations() []string { return names(operations) }

func (o operation) String() string { return o.name }

func once(float64) float64             { return 1 }
func allButOne(n float64) float64      { return (n - 1) / n }
func twiceAllButOne(n float64) float64 { return 2 * (n - 1) / n }

// A setup is what an operation has to work with.
type setup struct {
	*Config
	c        *comm.Comm
	dst, src []byte // each as long as the larger buffer
	inPlace  bool
}

// block returns rank's share of buf.
func (s setup) block(buf []byte, rank int) []byte {
	n := len(buf) / s.c.Size()
	return buf[rank*n:][:n]
}

// A trial is one rank's part in one operation at one size.
type trial struct {
	call    func() error
	inputs  []region // written before every call
	outputs []region // expected after it
}

// A region is a buffer and its contents.
type region struct {
	buf     []byte
	pattern pattern
}

func planAllReduce(ctx context.Context, s setup) trial {
	if s.inPlace {
		s.src = s.dst
	}
	terms := tabulate(s.datatype, func(i int) float64 { return float64(s.reduction.term(s.c.Rank(), s.c.Size(), i)) })
	result := tabulate(s.datatype, func(i int) float64 { return s.reduction.result(s.c.Size(), i) })
	return trial{
		call:    s.datatype.allReduce(ctx, s.c, s.dst, s.src, s.reduction.op),
		inputs:  []region{{s.src, terms}},
		outputs: []region{{s.dst, result}},
	}
}

func planBroadcast(ctx context.Context, s setup) trial {
	t := trial{
		call:    s.datatype.broadcast(ctx, s.c, s.dst, s.flags.Root),
		outputs: []region{{s.dst, signature(s.datatype, s.flags.Root)}},
	}
	if s.c.Rank() == s.flags.Root {
		t.inputs = t.outputs
	}
	return t
}

func planAllGather(ctx context.Context, s setup) trial {
	src := s.block(s.src, 0)
	if s.inPlace {
		src = s.block(s.dst, s.c.Rank())
	}
	t := trial{
		call:   s.datatype.allGather(ctx, s.c, s.dst, src),
		inputs: []region{{src, signature(s.datatype, s.c.Rank())}},
	}
	for rank := range s.c.Size() {
		t.outputs = append(t.outputs, region{s.block(s.dst, rank), signature(s.datatype, rank)})
	}
	return t
}

func planBarrier(ctx context.Context, s setup) trial {
	return trial{call: func() error { return collectives.Barrier(ctx, s.c) }}
}

func planPingPong(ctx context.Context, s setup) trial {
	rank := s.c.Rank()
	if rank > 1 {
		return trial{call: func() error { return nil }}
	}
	return trial{
		call:    s.datatype.pingPong(ctx, s.c, s.dst, s.src),
		inputs:  []region{{s.src, signature(s.datatype, rank)}},
		outputs: []region{{s.dst, signature(s.datatype, 1-rank)}},
	}
}
