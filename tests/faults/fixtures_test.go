package faults

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/testjob"
)

// eachTransport runs a subtest for shared memory and one for TCP. There is no launcher, so ranks
// must find out everything for themselves.
func eachTransport(t *testing.T, test func(*testing.T, testjob.Layout)) {
	for _, l := range []testjob.Layout{testjob.ByHand, testjob.ByHandTCP} {
		t.Run(l.Name, func(t *testing.T) { test(t, l) })
	}
}

func assertBlames(t *testing.T, err error, rank int) {
	t.Helper()
	var e *comm.RankError
	if assert.ErrorAs(t, err, &e) {
		assert.Equal(t, rank, e.Rank, "%v", err)
	}
}

// A collective is called with a buffer whose length is a multiple of the number of ranks.
type collective func(ctx context.Context, c *comm.Comm, buf []float32) error

func barrier(ctx context.Context, c *comm.Comm, _ []float32) error {
	return collectives.Barrier(ctx, c)
}

func allReduce(ctx context.Context, c *comm.Comm, buf []float32) error {
	return collectives.AllReduce(ctx, c, buf, buf, collectives.Max)
}

func broadcast(ctx context.Context, c *comm.Comm, buf []float32) error {
	return collectives.Broadcast(ctx, c, buf, 0)
}

func allGather(ctx context.Context, c *comm.Comm, buf []float32) error {
	block := len(buf) / c.Size()
	return collectives.AllGather(ctx, c, buf, buf[c.Rank()*block:][:block])
}
