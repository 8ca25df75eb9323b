package nccl_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

// holdStream keeps the rig's stream from ever going on.
func (r *rig) holdStream() {
	g, err := gpu.Open(0)
	require.NoError(r, err)
	word, err := g.Alloc(8)
	require.NoError(r, err)
	require.NoError(r, g.Do(func() error { return driver.Stream(r.stream.Handle()).WaitValue(word.Bytes, 1) }))
}

// loadStream queues some hundred jobs that wait for nothing.
func (r *rig) loadStream() {
	g, err := gpu.Open(0)
	require.NoError(r, err)
	scratch := raw.Buffer(upload[int64](r, 0)).Bytes()
	for range 600 {
		require.NoError(r, g.Do(func() error { return driver.Stream(r.stream.Handle()).Fill(scratch, 0) }))
	}
}

// Rank 0 waits in a blocking call, and rank 1 for its stream.
func TestADeathEndsKernelsThatWaitAndTheSurvivorsGoOn(t *testing.T) {
	const culprit = 2
	job := startProcesses(t, 3, func(r *rig) {
		buf := upload(r, make([]float32, 1<<10)...)
		reduce := func(ctx context.Context) error { return devcomm.AllReduce(ctx, r.d, buf, buf, collectives.Sum) }
		require.NoError(r, reduce(r.ctx)) // so that NCCL has connected
		var err error
		switch r.c.Rank() {
		case 0:
			err = reduce(r.ctx)
		case 1:
			require.NoError(r, reduce(r.ordered))
			fmt.Println("queued")
			err = r.stream.Sync(r.ctx)
		case culprit:
			r.holdStream()
			require.NoError(r, reduce(r.ordered))
			fmt.Println("queued")
			testjob.Hear()
			return
		}
		fmt.Println("freed")
		var blamed *comm.RankError
		require.ErrorAs(r, err, &blamed)
		assert.Equal(r, culprit, blamed.Rank)

		survivors, err := r.c.Shrink(r.ctx)
		require.NoError(r, err)
		defer survivors.Close()
		next := bareRig(r.ctx, t, survivors, 0)
		defer next.close()
		require.NoError(r, next.join(r.ctx))
		sum[float32](next, 1)
	})
	job.AwaitAll("queued", 0)
	killed := time.Now()
	job.Kill(culprit)
	job.AwaitAll("freed", culprit)
	t.Log("the survivors had their buffers back after", time.Since(killed))
	job.ExpectAll(culprit)
}

func TestACallThatNCCLHoldsUpEndsWithItsContext(t *testing.T) {
	for _, fault := range []testgpu.NCCLFault{testgpu.StallLaunches, testgpu.StallKernels} {
		t.Run(string(fault), func(t *testing.T) {
			onFakes(t, func(r *rig) {
				require.NoError(r, r.join(r.ctx))
				buf, ctx := upload(r, 1), r.ctx
				if r.c.Rank() == 0 {
					before := testgpu.NCCLKernels(0)
					ctx = cancelWhen(ctx, func() bool { return testgpu.NCCLKernels(0) > before })
				} else {
					defer fault.Inject(1)()
				}
				err := devcomm.AllReduce(ctx, r.d, buf, buf, collectives.Sum)
				require.Error(r, err)
				if r.c.Rank() == 0 {
					assert.ErrorIs(r, err, context.Canceled)
					assert.Zero(r, testgpu.NCCLCommunicators(0)+testgpu.NCCLCommunicators(1), "a kernel may still store to the buffer")
				}
			})
		})
	}
}

// queueUntilStuck repeats a call on the stream. It says when one has come to wait, and cancels that when it is told to.
func (r *rig) queueUntilStuck(call func(context.Context) error) (cancelled bool, err error) {
	ctx, cancel := context.WithCancel(r.ordered)
	defer cancel()
	err = testgpu.RepeatUntilFailure(func() error { return call(ctx) }, func() {
		fmt.Println("stuck")
		testjob.Hear()
		cancel()
	})
	return ctx.Err() != nil, err
}

// Rank 1 hangs with its stream. Rank 0 has more on its own, which is thus the first to be full.
func TestACallThatWaitsForRoomInTheGPUsQueueEnds(t *testing.T) {
	const culprit = 1
	for _, c := range []struct {
		name   string
		op     collectives.Op // of the calls after the first
		cancel bool
	}{
		{"at a death", collectives.Sum, false},
		{"with its context", collectives.Sum, true},
		{"with its context, on Tutti's own path", collectives.Xor, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := startProcesses(t, 2, func(r *rig) {
				buf := upload(r, make([]int64, 10)...)
				sum := func() error { return devcomm.AllReduce(r.ordered, r.d, buf, buf, collectives.Sum) }
				reduce := func(ctx context.Context) error { return devcomm.AllReduce(ctx, r.d, buf, buf, c.op) }
				require.NoError(r, errors.Join(sum(), reduce(r.ordered), r.stream.Sync(r.ctx))) // so that all is connected
				if r.c.Rank() == culprit {
					r.holdStream()
					require.NoError(r, sum())
					_ = testgpu.RepeatUntilFailure(func() error { return reduce(r.ordered) }, func() {})
					testjob.Hear()
					return
				}
				require.NoError(r, sum())
				r.loadStream()
				if cancelled, err := r.queueUntilStuck(reduce); cancelled {
					assert.ErrorIs(r, err, context.Canceled)
				} else {
					assert.ErrorContains(r, err, "rank 1")
				}
				assert.ErrorContains(r, r.stream.Sync(r.ctx), "has no result")
				fmt.Println("freed")
			})
			job.Await(0, "stuck")
			if c.cancel {
				job.Tell(0, "cancel")
				job.Await(0, "freed")
			}
			job.Kill(culprit)
			job.ExpectAll(culprit)
		})
	}
}

// The stream of rank 0 is held by the program's own work, which nothing of Tutti's can end.
func TestPeersLearnOfACallThatGivesUpThoughItCannotReturn(t *testing.T) {
	job := startProcesses(t, 2, func(r *rig) {
		buf := upload(r, 1)
		reduce := func(ctx context.Context) error { return devcomm.AllReduce(ctx, r.d, buf, buf, collectives.Sum) }
		require.NoError(r, reduce(r.ctx))
		if r.c.Rank() == 0 {
			r.holdStream()
			r.loadStream()
			_, _ = r.queueUntilStuck(reduce)
			return
		}
		err := testgpu.RepeatUntilFailure(func() error { return reduce(r.ordered) }, func() {})
		var blamed *comm.RankError
		require.ErrorAs(r, err, &blamed)
		assert.Equal(r, 0, blamed.Rank)
		assert.ErrorContains(r, err, "gave up")
		fmt.Println("told")
	})
	job.Await(0, "stuck")
	job.Tell(0, "cancel")
	job.Await(1, "told")
	job.Kill(0)
	job.ExpectAll(0)
}

// The aborted kernel of rank 1 sends rubbish, with which that of rank 0 ends in good order.
func TestAFailureOfNCCLOnOneRankReachesAllStreams(t *testing.T) {
	testgpu.NeedFake(t)
	startProcesses(t, 2, func(r *rig) {
		buf := upload(r, 1)
		if r.c.Rank() == 1 {
			testgpu.StallKernels.Inject(1)
		}
		require.NoError(r, devcomm.AllReduce(r.ordered, r.d, buf, buf, collectives.Sum))
		if r.c.Rank() == 1 {
			_, err := comm.Recv(r.ctx, r.c, []int{0}, 0, 0)
			require.NoError(r, err)
			testgpu.Fail.Inject(1)
		} else {
			_ = comm.Send(r.ctx, r.c, []int{0}, 1, 0) // which the failure may overtake
		}
		assert.ErrorContains(r, r.stream.Sync(r.ctx), "internal error")
		assert.NoError(r, r.stream.Sync(r.ctx), "it is reported once")
	}).ExpectAll()
}

func TestShrinkReturnsOnlyOnceNCCLsKernelsHaveEnded(t *testing.T) {
	onFakes(t, func(r *rig) {
		require.NoError(r, r.join(r.ctx))
		defer testgpu.StallKernels.Inject(r.c.Rank())()
		buf := upload(r, 1)
		require.NoError(r, devcomm.AllReduce(r.ordered, r.d, buf, buf, collectives.Sum))
		_ = collectives.Barrier(r.ctx, r.c) // which the other rank's abort may overtake
		r.c.Abort(errors.New("gave up"))
		survivors, err := r.c.Shrink(r.ctx)
		require.NoError(r, err)
		assert.Zero(r, testgpu.NCCLCommunicators(r.c.Rank()))
		assert.ErrorContains(r, r.stream.Sync(r.ctx), "gave up")
		require.NoError(r, survivors.Close())
	})
}

func TestCloseLeavesNothingBehind(t *testing.T) {
	testgpu.NeedFake(t)
	startProcesses(t, 1, func(r *rig) {
		sum[float32](r, 1)
		require.NoError(r, r.d.Close())
		before := testgpu.Resources()
		require.NoError(r, r.join(r.ctx))
		buf := r.buffers[0].(memory.Buffer[float32])
		require.NoError(r, devcomm.AllReduce(r.ctx, r.d, buf, buf, collectives.Sum))
		require.NoError(r, devcomm.AllReduce(r.ordered, r.d, buf, buf, collectives.Sum))
		require.NoError(r, r.d.Close())
		assert.Equal(r, before, testgpu.Resources())
		assert.NoError(r, r.stream.Sync(r.ctx))
		assert.Error(r, devcomm.AllReduce(r.ctx, r.d, buf, buf, collectives.Sum))
	}).ExpectAll()
}
