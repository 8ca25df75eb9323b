package bench

import (
	"context"
	"errors"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/gin"
	"github.com/tutti-go/tutti/memory"
)

// A link is what the one-sided operations run on. Its window is the remote side of each.
type link struct {
	device *devcomm.Comm
	window gin.Window[byte]
	puts   uint64 // that this rank has started
}

// The one signal and the one counter of a link.
const arrived, sent = 0, 0

// openLink is a collective that returns a link with a window of n bytes.
func openLink(ctx context.Context, c *comm.Comm, n int) (*link, error) {
	d, err := devcomm.New(ctx, c, devcomm.Requirements{Connection: devcomm.ConnectFull, Contexts: 1, Signals: 1, Counters: 1})
	if err != nil {
		return nil, err
	}
	w, err := devcomm.NewWindow[byte](ctx, d, n)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return &link{device: d, window: w}, nil
}

func (l *link) put(ctx context.Context, rank int, src []byte) call {
	g, remote, local := l.device.Context(0), l.window.Slice(0, len(src)), memory.Of(src)
	return l.roundTrip(ctx, rank, func() error {
		return gin.Put(ctx, g, 1-rank, remote, local, gin.AddSignal(arrived, 1), gin.IncCounter(sent))
	})
}

func (l *link) putSGL(ctx context.Context, rank int, srcs [][]byte) call {
	g, list := l.device.Context(0), make([]gin.Segment[byte], len(srcs))
	for i, src := range srcs {
		at := i * 2 * segmentSize
		list[i] = gin.Segment[byte]{Local: memory.Of(src), Remote: l.window.Slice(at, at+len(src))}
	}
	return l.roundTrip(ctx, rank, func() error {
		return gin.PutSGL(ctx, g, 1-rank, list, gin.AddSignal(arrived, 1), gin.IncCounter(sent))
	})
}

// roundTrip returns the call in which rank 0 puts, and rank 1 answers when it sees the signal. Each
// then waits to have its source back, since that is rewritten next.
func (l *link) roundTrip(ctx context.Context, rank int, put func() error) call {
	g := l.device.Context(0)
	await := func() error { return g.WaitMore(ctx, arrived, 1) }
	if rank > 1 {
		return call{run: func() error { return nil }}
	}
	first, second := put, await
	if rank == 1 {
		first, second = await, put
	}
	return call{run: func() error {
		if err := first(); err != nil {
			return err
		}
		if err := second(); err != nil {
			return err
		}
		l.puts++
		return g.WaitCounter(ctx, sent, l.puts)
	}}
}

// get returns the call in which rank 0 reads rank 1's window.
func (l *link) get(ctx context.Context, c *comm.Comm, dst []byte) call {
	g, remote, local := l.device.Context(0), l.window.Slice(0, len(dst)), memory.Of(dst)
	return call{
		run: func() error {
			if c.Rank() != 0 {
				return nil
			}
			if err := gin.Get(ctx, g, 1, local, remote); err != nil {
				return err
			}
			return g.Flush(ctx)
		},
		// Rank 1 cannot tell when it has been read, and would rewrite its window too soon.
		settle: func() error { return collectives.Barrier(ctx, c) },
	}
}
