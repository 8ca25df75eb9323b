package nccl_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/nccl"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/gin"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

func TestNCCLGivesWhatTheCPUGives(t *testing.T) {
	startProcesses(t, 3, func(r *rig) {
		cpu, err := devcomm.New(r.ctx, r.c, devcomm.Requirements{})
		require.NoError(r, err)
		defer cpu.Close()
		for _, ctx := range []context.Context{r.ctx, r.ordered} {
			for _, n := range []int{1, 1001} {
				r.compareCalls(ctx, cpu, n)
			}
		}
		for _, op := range []collectives.Op{collectives.Sum, collectives.Prod, collectives.Min, collectives.Max} {
			compareReduction(r, op, int8(r.c.Rank()-1), 3)
			compareReduction(r, op, uint8(100*r.c.Rank()), 3)
			compareReduction(r, op, int32(r.c.Rank()-1), 3)
			compareReduction(r, op, uint32(r.c.Rank()-1), 3)
			compareReduction(r, op, r.c.Rank()-1, 3)
			compareReduction(r, op, uint64(r.c.Rank()-1), 3)
			compareReduction(r, op, float64(r.c.Rank()-1), 3)
			compareReduction(r, op, float16.Fromfloat32(float32(r.c.Rank()+1)))
		}
		compareReduction(r, collectives.Avg, float32(3*r.c.Rank()))
	}).ExpectAll()
}

// compareCalls makes every call with blocks of n elements, under NCCL and on the CPU.
func (r *rig) compareCalls(ctx context.Context, cpu *devcomm.Comm, n int) {
	type buffer = memory.Buffer[int64]
	const root, sum = 1, collectives.Sum
	rank, size := r.c.Rank(), r.c.Size()
	block := func(b buffer, i int) buffer { return b.Slice(i*n, (i+1)*n) }
	ragged := func(b buffer) (list []buffer) {
		for peer := range size {
			list = append(list, block(b, peer).Slice(0, n*((rank+peer)%3)/2))
		}
		return list
	}
	for _, c := range []struct {
		name    string
		kernels int
		call    func(d *devcomm.Comm, dst, src buffer) error
	}{
		{"AllReduce", 1, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.AllReduce(ctx, d, dst, src, sum) }},
		{"AllReduce in place", 1, func(d *devcomm.Comm, dst, _ buffer) error { return devcomm.AllReduce(ctx, d, dst, dst, sum) }},
		{"AllReduceMany", 1, func(d *devcomm.Comm, dst, _ buffer) error {
			return devcomm.AllReduceMany(ctx, d, []buffer{block(dst, 2), {}, block(dst, 0)}, sum)
		}},
		{"Reduce", 1, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.Reduce(ctx, d, dst, src, sum, root) }},
		{"ReduceScatter", 1, func(d *devcomm.Comm, dst, src buffer) error {
			return devcomm.ReduceScatter(ctx, d, block(dst, 0), src, sum)
		}},
		{"ReduceScatter in place", 1, func(d *devcomm.Comm, dst, _ buffer) error {
			return devcomm.ReduceScatter(ctx, d, block(dst, rank), dst, sum)
		}},
		{"Broadcast", 1, func(d *devcomm.Comm, dst, _ buffer) error { return devcomm.Broadcast(ctx, d, dst, root) }},
		{"AllGather", 1, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.AllGather(ctx, d, dst, block(src, 0)) }},
		{"AllGather in place", 1, func(d *devcomm.Comm, dst, _ buffer) error { return devcomm.AllGather(ctx, d, dst, block(dst, rank)) }},
		{"Gather", 1, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.Gather(ctx, d, dst, block(src, 0), root) }},
		{"Gather in place", 1, func(d *devcomm.Comm, dst, _ buffer) error { return devcomm.Gather(ctx, d, dst, block(dst, rank), root) }},
		{"Scatter", 1, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.Scatter(ctx, d, block(dst, 0), src, root) }},
		{"AllToAll", 1, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.AllToAll(ctx, d, dst, src) }},
		{"AllToAllV", 1, func(d *devcomm.Comm, dst, src buffer) error {
			return devcomm.AllToAllV(ctx, d, ragged(dst), ragged(src))
		}},
		{"SendRecv", 2, func(d *devcomm.Comm, dst, src buffer) error {
			return devcomm.SendRecv(ctx, d, dst, (rank+size-1)%size, src, (rank+1)%size)
		}},

		// NCCL cannot do these.
		{"Xor", 0, func(d *devcomm.Comm, dst, src buffer) error {
			return devcomm.AllReduce(ctx, d, dst, src, collectives.Xor)
		}},
		{"AllToAll in place", 0, func(d *devcomm.Comm, dst, _ buffer) error { return devcomm.AllToAll(ctx, d, dst, dst) }},
		{"SendRecv with itself", 0, func(d *devcomm.Comm, dst, src buffer) error { return devcomm.SendRecv(ctx, d, dst, rank, src, rank) }},
		{"strided on one rank", 0, func(d *devcomm.Comm, dst, src buffer) error {
			if rank == root {
				return devcomm.AllReduce(ctx, d, dst.Slice(0, 2), src.Strided(2, 1, 2), sum)
			}
			return devcomm.AllReduce(ctx, d, dst.Slice(0, 2), src.Slice(0, 2), sum)
		}},
	} {
		want, input := series(-1e6*rank, size*n), series(1e4*rank, size*n)
		dst, src := upload(r, want...), upload(r, input...)
		require.NoError(r, c.call(cpu, memory.Of(want), memory.Of(input)), c.name)
		r.launches(c.kernels, func() { require.NoError(r, c.call(r.d, dst, src), c.name) })
		require.Equal(r, want, download(r, dst), c.name)
	}
}

func compareReduction[T collectives.Number](r *rig, op collectives.Op, values ...T) {
	buf := upload(r, values...)
	require.NoError(r, collectives.AllReduce(r.ctx, r.c, values, values, op))
	r.launches(1, func() { require.NoError(r, devcomm.AllReduce(r.ctx, r.d, buf, buf, op)) })
	require.Equal(r, values, download(r, buf), "%v of %T", op, values)
}

// sum checks an AllReduce, which must have the fake NCCL launch so many kernels.
func sum[T int16 | float32 | complex64](r *rig, kernels int) {
	buf := upload(r, T(1))
	var want T
	for range r.c.Size() {
		want++
	}
	r.launches(kernels, func() { require.NoError(r, devcomm.AllReduce(r.ctx, r.d, buf, buf, collectives.Sum)) })
	require.Equal(r, []T{want}, download(r, buf))
}

func TestTypesThatNCCLLacksAndPutsTakeTuttisOwnPath(t *testing.T) {
	startProcesses(t, 2, func(r *rig) {
		sum[int16](r, 0)
		sum[complex64](r, 0)
		w, err := devcomm.NewWindow[int64](r.ctx, r.d, 1)
		require.NoError(r, err)
		peer, g := 1-r.c.Rank(), r.d.Context(0)
		require.NoError(r, gin.Put(r.ctx, g, peer, w, memory.Of([]int64{int64(r.c.Rank() + 7)}), gin.AddSignal(0, 1)))
		require.NoError(r, g.WaitSignal(r.ctx, 0, 1))
		assert.Equal(r, []int64{int64(peer + 7)}, download(r, w.Local()))
		_, err = cuda.NewProxy(r.d, 0)
		require.NoError(r, err)
		require.NoError(r, collectives.Barrier(r.ctx, r.c))
	}).ExpectAll()
}

func TestReproducibleReductionsTakeTuttisOwnPath(t *testing.T) {
	testgpu.NeedFake(t)
	startProcesses(t, 2, func(r *rig) { sum[float32](r, 0) }, comm.Reproducible()).ExpectAll()
}

func TestRanksThatShareAGPUTakeTuttisOwnPath(t *testing.T) {
	testgpu.NeedNCCL(t)
	testjob.Goroutines.Run(t, 2, func(ctx context.Context, c *comm.Comm) {
		r := bareRig(ctx, t, c, 0)
		defer r.close()
		require.NoError(t, r.join(ctx))
		assert.Zero(t, testgpu.NCCLCommunicators(c.Rank()))
		sum[float32](r, 0)
	})
}

// Launched as they come, two ranks' kernels would wait for each other in opposite orders.
func TestGoroutinesMaySendReceiveAndReduceAtOnce(t *testing.T) {
	const rounds = 10
	n := 1 << 10
	if !testgpu.IsFake() {
		n = 2 << 20 // more than NCCL buffers, so that a send waits for its receive
	}
	startProcesses(t, 3, func(r *rig) {
		rank, size := r.c.Rank(), r.c.Size()
		next, previous := (rank+1)%size, (rank+size-1)%size
		out, in, mine, all := upload(r, series(rank, n)...), upload(r, series(0, n)...), upload(r, 1), upload(r, 0)
		var calls sync.WaitGroup
		for _, call := range []func() error{
			func() error { return devcomm.Send(r.ctx, r.d, out, next) },
			func() error { return devcomm.Recv(r.ctx, r.d, in, previous) },
			func() error { return devcomm.AllReduce(r.ctx, r.d, all, mine, collectives.Sum) },
		} {
			calls.Go(func() {
				for range rounds {
					assert.NoError(r, call())
				}
			})
		}
		calls.Wait()
		assert.True(r, slices.Equal(series(previous, n), download(r, in)))
		assert.Equal(r, []int{size}, download(r, all))
	}).ExpectAll()
}

func TestGoRunsItsCallsThroughNCCL(t *testing.T) {
	startProcesses(t, 2, func(r *rig) {
		buf := upload(r, 1)
		r.launches(1, func() {
			require.NoError(r, r.d.Go(r.ctx, func(ctx context.Context, d *devcomm.Comm) error {
				return devcomm.AllReduce(ctx, d, buf, buf, collectives.Sum)
			}).Wait())
		})
		assert.Equal(r, []int{2}, download(r, buf))
	}).ExpectAll()
}

func TestCloseDeliversWhatIsOnAStream(t *testing.T) {
	want := series(0, 1<<18)
	startProcesses(t, 2, func(r *rig) {
		if r.c.Rank() == 0 {
			require.NoError(r, devcomm.Send(r.ordered, r.d, upload(r, want...), 1))
			return
		}
		buf := upload(r, make([]int64, len(want))...)
		require.NoError(r, devcomm.Recv(r.ctx, r.d, buf, 0))
		assert.True(r, slices.Equal(want, download(r, buf)))
	}).ExpectAll()
}

func TestACollectiveThatFindsTheTurnTakenPointsToGo(t *testing.T) {
	onFakes(t, func(r *rig) {
		require.NoError(r, r.join(r.ctx))
		buf := upload(r, 1)
		_ = collectives.Barrier(r.ctx, r.c) // which the other rank's abort may overtake
		if r.c.Rank() == 1 {
			<-r.c.Done()
			return
		}
		// Whichever comes first waits for rank 1, so the other finds the turn taken.
		errs := make(chan error)
		for range 2 {
			go func() { errs <- devcomm.AllReduce(r.ctx, r.d, buf, buf, collectives.Sum) }()
		}
		assert.Regexp(r, "^allreduce: another collective.*own Go", <-errs)
		r.c.Abort(errors.New("enough"))
		assert.ErrorContains(r, <-errs, "enough")
	})
}

func TestRanksThatDisagreeGetAnErrorAndNCCLNeverSeesTheCall(t *testing.T) {
	startProcesses(t, 2, func(r *rig) {
		rank := r.c.Rank()
		buf := upload(r, make([]float32, 10+rank)...)
		r.launches(0, func() {
			assert.ErrorContains(r, devcomm.SendRecv(r.ctx, r.d, upload(r, make([]float32, 5)...), 1-rank, buf, 1-rank), "ranks disagree")
			err := devcomm.AllReduce(r.ctx, r.d, buf, buf, collectives.Sum)
			assert.ErrorContains(r, err, "10 float32, Sum")
			assert.ErrorContains(r, err, "11 float32, Sum")
		})
	}).ExpectAll()
}

func TestALongListOfStepsTakesSeveralLaunches(t *testing.T) {
	startProcesses(t, 3, func(r *rig) {
		nccl.LimitLaunches(2)
		rank := int64(r.c.Rank())
		dst, src := upload[int64](r, 0, 0, 0), upload(r, series(10*r.c.Rank(), 3)...)
		r.launches(2, func() { require.NoError(r, devcomm.AllToAll(r.ordered, r.d, dst, src)) })
		assert.Equal(r, []int64{rank, 10 + rank, 20 + rank}, download(r, dst))

		list := []memory.Buffer[int64]{src.Slice(0, 1), src.Slice(1, 2), src.Slice(2, 3)}
		r.launches(2, func() { require.NoError(r, devcomm.AllReduceMany(r.ctx, r.d, list, collectives.Sum)) })
		assert.Equal(r, []int64{30, 33, 36}, download(r, src))
		r.launches(0, func() { require.NoError(r, devcomm.AllReduceMany(r.ctx, r.d, list[:0], collectives.Sum)) })
	}).ExpectAll()
}
