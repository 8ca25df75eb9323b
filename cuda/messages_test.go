package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

type int64s = memory.Buffer[int64]

func TestMessagesAndListsMoveGPUMemory(t *testing.T) {
	const ranks, root = 3, 1
	onGPU(t, ranks, func(r *rig) {
		me := r.c.Rank()
		from, to := (me+ranks-1)%ranks, (me+1)%ranks
		for _, ctx := range []context.Context{r.ctx, cuda.OnStream(r.ctx, r.stream)} {
			read := func(b int64s) []int64 {
				require.NoError(r, r.stream.Sync(r.ctx))
				return download(r, b)
			}
			// Rank 0 has its buffers on the host, rank 1 strided, and rank 2 in one run.
			mixed := func(s []int64) int64s {
				b := []int64s{memory.Of(slices.Clone(s)), upload(r, make([]int64, 2*len(s))).Strided(2, len(s)/2, len(s)), upload(r, s)}[me]
				require.NoError(r, memory.Copy(r.ctx, b, memory.Of(s)))
				return b
			}
			for _, n := range []int{6, 9000} { // only the longer takes a relay
				got := mixed(series(-9, n))
				require.NoError(r, devcomm.SendRecv(ctx, r.d, got, from, mixed(series(10*me, n)), to))
				assert.Equal(r, series(10*from, n), read(got))
			}

			all, own := upload(r, series(-9, 2*ranks)), upload(r, series(-9, 2))
			require.NoError(r, devcomm.Gather(ctx, r.d, all, upload(r, series(2*me, 2)), root))
			assert.Equal(r, series(map[bool]int{true: 0, false: -9}[me == root], 2*ranks), read(all))
			require.NoError(r, devcomm.Scatter(ctx, r.d, own, all, root))
			assert.Equal(r, series(2*me, 2), read(own))

			var dsts, srcs []int64s
			for peer := range ranks {
				dsts = append(dsts, upload(r, series(-9, 3000*peer*(me+1))))
				srcs = append(srcs, upload(r, series(100*me+peer, 3000*me*(peer+1))))
			}
			require.NoError(r, devcomm.AllToAllV(ctx, r.d, dsts, srcs))
			for peer, dst := range dsts {
				assert.Equal(r, series(100*peer+me, dst.Len()), read(dst))
			}

			bufs := []int64s{upload(r, series(me, 1)), {}, mixed(series(10*me, 6))}
			require.NoError(r, devcomm.AllReduceMany(ctx, r.d, bufs, collectives.Sum))
			assert.Equal(r, []int64{3, 30, 33, 36, 39, 42, 45}, read(memory.Join(bufs...)))
		}
	}, inProcess, processes, processTCP, processesTwoGPUs)
}

func TestLongMessagesAndListsTakeSeveralSteps(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		const n = gpu.RelaySize/8 + 3
		me, b := r.c.Rank(), upload(r, series(r.c.Rank(), n))
		if me == 0 {
			require.NoError(r, devcomm.Send(r.ctx, r.d, b, 1))
		} else {
			require.NoError(r, devcomm.Recv(r.ctx, r.d, b, 0))
		}
		require.True(r, slices.Equal(series(0, n), download(r, b)))

		const long = 1 << 19 // it is reduced by itself, between two batches
		bufs := []int64s{b.Slice(0, 1), b.Slice(1, 4), b.Slice(4, 4+long), b.Slice(4+long, 6+long), b.Slice(6+long, 9+long)}
		require.NoError(r, devcomm.AllReduceMany(cuda.OnStream(r.ctx, r.stream), r.d, bufs, collectives.Sum))
		require.NoError(r, r.stream.Sync(r.ctx))
		want := series(0, 10+long)
		for i := range 9 + long {
			want[i] *= 2
		}
		require.True(r, slices.Equal(want, download(r, b.Slice(0, len(want)))))
	}, processes, overTCP)
}

func TestAMessageOnAStreamFollowsItsEarlierWork(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		b, gate := upload(r, make([]float32, 10)), upload(r, []int32{0})
		ordered := cuda.OnStream(r.ctx, r.stream)
		if r.c.Rank() == 1 {
			require.NoError(r, devcomm.Recv(ordered, r.d, b, 0))
			require.NoError(r, r.stream.Sync(r.ctx))
			assert.NotContains(r, download(r, b), float32(0))
			return
		}
		r.launch("fill", 1, b, uint64(b.Len()), int8(0), float32(1), gate)
		short, cancel := context.WithTimeout(ordered, 10*time.Millisecond)
		defer cancel()
		assert.ErrorIs(r, devcomm.Send(short, r.d, b, 1), context.DeadlineExceeded, "the kernel has not ended")
		require.NoError(r, memory.Copy(r.ctx, gate, memory.Of([]int32{1})))
		require.NoError(r, devcomm.Send(ordered, r.d, b, 1))
	}, processes)
}

// Messages wait for the stream, which has a collective queued. That must end without the help of any rank's CPU, which may
// be in a message itself, even if all streams of all ranks share one queue.
func TestAPipelineWithQueuedCollectivesDoesNotDeadlock(t *testing.T) {
	inOwnProcess(t, func() {
		const stages = 3
		gpus, err := cuda.Count()
		require.NoError(t, err)
		testjob.Goroutines.Run(t, stages, func(ctx context.Context, c *comm.Comm) {
			r := newRig(ctx, t, c, c.Rank()%gpus)
			defer r.close()
			ordered, previous, next := cuda.OnStream(ctx, r.stream), c.Rank()-1, c.Rank()+1
			if previous < 0 {
				previous = comm.NoRank
			}
			if next == stages {
				next = comm.NoRank
			}
			forward, backward := upload(r, series(c.Rank(), 1)), upload(r, series(c.Rank(), 1))
			for range 4 {
				require.NoError(t, devcomm.Recv(ordered, r.d, forward, previous))
				require.NoError(t, devcomm.SendRecv(ordered, r.d, backward, next, forward, next))
				require.NoError(t, devcomm.Send(ordered, r.d, backward, previous))
				require.NoError(t, devcomm.AllReduce(ordered, r.d, backward, backward, collectives.Sum))
			}
			require.NoError(t, r.stream.Sync(ctx))
			assert.Equal(t, []int64{0, 2 * 3 * 3 * 3 * 3}, download(r, memory.Join(forward, backward)))
		})
	}, "CUDA_DEVICE_MAX_CONNECTIONS=1")
}

func TestGoOnAGPUNeverMeetsTheCallsOfItsCommunicator(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		inside, outside, gate := upload(r, series(1, 1)), upload(r, series(10, 1)), make(chan struct{})
		request := r.d.Go(r.ctx, func(ctx context.Context, d *devcomm.Comm) error {
			if r.c.Rank() == 0 { // so the two ranks make the sums in opposite orders
				<-gate
			}
			return errors.Join(devcomm.AllReduce(cuda.OnStream(ctx, r.stream), d, inside, inside, collectives.Sum), r.stream.Sync(ctx))
		})
		require.NoError(r, devcomm.AllReduce(r.ctx, r.d, outside, outside, collectives.Sum))
		close(gate)
		require.NoError(r, request.Wait())
		assert.Equal(r, []int64{2, 20}, download(r, memory.Join(inside, outside)))
		r.barrier()
	}, inProcess, processes, overTCP)
}

func TestErrorsOfDeviceCollectivesNameTheCall(t *testing.T) {
	for name, fn := range map[string]func(r *rig, b int64s){
		"lengths": func(r *rig, b int64s) {
			b = b.Slice(0, 1+r.c.Rank())
			assert.Regexp(r, `^allreduce: ranks disagree.*AllReduce\(2 int64, Sum\)`, devcomm.AllReduce(r.ctx, r.d, b, b, collectives.Sum))
		},
		"blocks": func(r *rig, b int64s) {
			err := devcomm.AllToAllV(r.ctx, r.d, []int64s{b.Slice(0, r.c.Rank()), {}}, make([]int64s, 2))
			assert.ErrorContains(r, err, []string{"ranks disagree", "dst[0] has 1 elements, but rank 0 sends 0"}[r.c.Rank()])
		},
		"one rank on the CPU": func(r *rig, b int64s) {
			var mismatch *comm.MismatchError
			if r.c.Rank() == 0 {
				assert.ErrorAs(r, devcomm.AllReduce(r.ctx, r.d, b, b, collectives.Sum), &mismatch)
			} else {
				assert.ErrorAs(r, collectives.AllReduce(r.ctx, r.c, series(0, 2), series(0, 2), collectives.Sum), &mismatch)
			}
		},
		"timeout": func(r *rig, b int64s) {
			if r.c.Rank() == 1 {
				<-r.c.Done()
				return
			}
			short, cancel := context.WithTimeout(cuda.OnStream(r.ctx, r.stream), 10*time.Millisecond)
			defer cancel()
			err := devcomm.AllReduce(short, r.d, b, b, collectives.Sum)
			assert.ErrorIs(r, err, context.DeadlineExceeded)
			assert.Regexp(r, "^allreduce: .*rank 1 on .* had not entered it", err)
			assert.NotContains(r, fmt.Sprint(err, r.c.Err()), "ather")
		},
		"collision": func(r *rig, b int64s) {
			if r.c.Rank() == 1 {
				<-r.c.Done()
				return
			}
			// Whichever comes first waits for rank 1, so the other finds the turn taken.
			errs := make(chan error)
			for range 2 {
				go func() { errs <- devcomm.AllReduce(r.ctx, r.d, b, b, collectives.Sum) }()
			}
			assert.Regexp(r, "^allreduce: another collective.*own Go", <-errs)
			r.c.Abort(errors.New("enough"))
			assert.ErrorContains(r, <-errs, "enough")
		},
	} {
		t.Run(name, func(t *testing.T) {
			onGPU(t, 2, func(r *rig) {
				b := upload(r, series(0, 2))
				if collectives.Barrier(r.ctx, r.c) == nil { // the other rank's failure may overtake it
					fn(r, b)
				}
			}, inProcess)
		})
	}
}

func TestOpenForGivesEveryCommunicatorOfARankTheSameGPU(t *testing.T) {
	needTwoGPUs(t)
	testjob.Goroutines.Run(t, 2, func(ctx context.Context, c *comm.Comm) {
		alone, err := c.Split(ctx, c.Rank(), 0)
		require.NoError(t, err)
		defer alone.Close()
		for _, of := range []*comm.Comm{alone, c} {
			got, err := cuda.OpenFor(of)
			require.NoError(t, err)
			assert.Equal(t, open(t, c.Rank()).SysDev(), got.SysDev())
		}
	})
}
