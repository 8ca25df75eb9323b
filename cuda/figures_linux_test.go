package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/gin"
	"github.com/tutti-go/tutti/memory"
)

// BenchmarkCalls prints the figures of docs/gpu.md that commgpu does not. Its ranks are the processes that commrun has
// started, or else two goroutines. All use the first GPU. It takes -test.benchtime 1x.
func BenchmarkCalls(b *testing.B) {
	open(b, 0)
	rank := func(ctx context.Context, c *comm.Comm) error {
		r := newRig(ctx, b, c, 0)
		defer r.close()
		timeCalls(r)
		return nil
	}
	c, err := comm.Init(b.Context())
	require.NoError(b, err)
	defer c.Close()
	if c.Size() == 1 {
		require.NoError(b, comm.Run(b.Context(), 2, rank))
	} else {
		require.NoError(b, rank(b.Context(), c))
	}
}

func timeCalls(r *rig) {
	ctx, d, g := r.ctx, r.d, r.d.Context(0)
	mebibyte := realOrFake(1<<18, 1<<6) // in elements
	alloc := func(n int) memory.Buffer[float32] { return upload(r, make([]float32, n)) }
	sum := func(b memory.Buffer[float32]) error { return devcomm.AllReduce(ctx, d, b, b, collectives.Sum) }
	long, other := alloc(64*mebibyte), alloc(64*mebibyte)
	block := other.Slice(0, long.Len()/d.World().Size())
	fromPool := wrap[float32](r, pooled(r, 4*long.Len()), long.Len())
	inParts := wrap[float32](r, mappedInParts(r, 4*long.Len()), long.Len())
	var short, buckets []memory.Buffer[float32]
	for range 100 {
		short, buckets = append(short, alloc(1<<10)), append(buckets, alloc(4*mebibyte))
	}
	byTurns := func(of []memory.Buffer[float32]) func() error {
		for _, b := range of {
			require.NoError(r, sum(b))
		}
		turn := 0
		return func() error {
			turn++
			return sum(of[turn%len(of)])
		}
	}
	fill, ordered := r.kernel("fill"), cuda.OnStream(ctx, r.stream)
	afterKernel := func(b memory.Buffer[float32]) func() error {
		return func() error {
			return errors.Join(
				fill.Launch(r.stream, cuda.Shape{}, b, uint64(1), int8(0), float32(1), uint64(0)),
				devcomm.AllReduce(ordered, d, b, b, collectives.Sum),
				r.stream.Sync(ctx))
		}
	}
	w, err := devcomm.NewWindow[float32](ctx, d, 16*mebibyte)
	require.NoError(r, err)
	operand := memory.Of(make([]float32, 16*mebibyte))
	fromFirstToSecond := func(first, second func() error) func() error {
		return []func() error{first, second, func() error { return nil }}[min(r.c.Rank(), 2)]
	}

	r.time("AllReduce of 64 MiB from Alloc", func() error { return sum(long) })
	r.time("AllReduce of 64 MiB from cuMemAllocAsync", func() error { return sum(fromPool) })
	r.time("AllReduce of 64 MiB from cuMemCreate", func() error { return sum(inParts) })
	r.time("A short kernel and that AllReduce, from Alloc", afterKernel(long))
	r.time("The same from cuMemAllocAsync", afterKernel(fromPool))
	r.time("The same from cuMemCreate", afterKernel(inParts))
	r.time("AllReduce of 4 MiB, by turns of 4 buffers", byTurns(buckets[:4]))
	r.time("AllReduce of 4 MiB, by turns of 100 buffers", byTurns(buckets))
	r.time("AllReduceMany of 100 buffers of 4 KiB", func() error { return devcomm.AllReduceMany(ctx, d, short, collectives.Sum) })
	r.time("The same, one by one", func() (err error) {
		for _, b := range short {
			err = errors.Join(err, sum(b))
		}
		return err
	})
	r.time("Reduce of 64 MiB", func() error { return devcomm.Reduce(ctx, d, long, long, collectives.Sum, 0) })
	r.time("ReduceScatter of 64 MiB", func() error { return devcomm.ReduceScatter(ctx, d, block, long, collectives.Sum) })
	r.time("AllGather of 64 MiB", func() error { return devcomm.AllGather(ctx, d, long, block) })
	r.time("AllToAll of 64 MiB", func() error { return devcomm.AllToAll(ctx, d, other, long) })
	r.time("Broadcast of 64 MiB", func() error { return devcomm.Broadcast(ctx, d, long, 0) })
	r.time("Send of 64 MiB", fromFirstToSecond(
		func() error { return devcomm.Send(ctx, d, long, 1) },
		func() error { return devcomm.Recv(ctx, d, long, 0) }))
	r.time("Accumulate of 16 MiB, and Flush", fromFirstToSecond(
		func() error { return errors.Join(gin.Accumulate(ctx, g, 1, w, operand, collectives.Sum), g.Flush(ctx)) },
		func() error { return nil }))
}

// time prints the median of 31 calls, each of which follows a barrier and lasts as long as on its slowest rank.
func (r *rig) time(what string, call func() error) {
	times := make([]time.Duration, 31)
	for i := range times {
		r.barrier()
		start := time.Now()
		require.NoError(r, call())
		times[i] = time.Since(start)
	}
	require.NoError(r, collectives.AllReduce(r.ctx, r.c, times, times, collectives.Max))
	slices.Sort(times)
	if r.c.Rank() == 0 {
		fmt.Printf("%-45s %10.1f us\n", what, times[len(times)/2].Seconds()*1e6)
	}
}
