package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
)

// queueStuck queues a collective that cannot finish before the culprit has opened its gate.
func (r *rig) queueStuck(culprit int) (openGate func()) {
	buf := upload(r, make([]float32, 10))
	gate, openGate := r.newGate()
	r.barrier()
	if r.c.Rank() == culprit {
		r.launch("fill", 1, buf, uint64(buf.Len()), int8(0), float32(1), gate)
	}
	require.NoError(r, devcomm.AllReduce(cuda.OnStream(r.ctx, r.stream), r.d, buf, buf, collectives.Sum))
	return openGate
}

func (r *rig) expectFreedStream(culprit int) {
	var blamed *comm.RankError
	require.ErrorAs(r, r.stream.Sync(r.ctx), &blamed)
	assert.Equal(r, culprit, blamed.Rank)
	require.NoError(r, r.stream.Sync(r.ctx), "the stream can be used again")
}

func TestAFailureFreesAStreamThatWaitsInACollective(t *testing.T) {
	testgpu.Need(t)
	t.Setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1") // so that whatever the driver is given queues behind the wait
	for culprit, role := range []string{"leader", "other"} {
		for _, how := range []string{"dies", "aborts"} {
			t.Run(role+" "+how, func(t *testing.T) {
				job := testjob.Processes.Start(t, 2, func(ctx context.Context, c *comm.Comm) {
					r := newRig(ctx, t, c, 0)
					defer r.close()
					openGate := r.queueStuck(culprit)
					fmt.Println("queued")
					if c.Rank() == culprit {
						testjob.Hear()
						c.Abort(errors.New("gave up"))
						testjob.Hear()
						openGate()
					}
					r.expectFreedStream(culprit)
					fmt.Println("freed")
				})
				job.AwaitAll("queued")
				if how == "dies" {
					job.Kill(culprit)
					job.ExpectAll(culprit)
					return
				}
				job.Tell(culprit, "abort")
				job.Await(1-culprit, "freed")
				job.Tell(culprit, "open the gate")
				job.ExpectAll()
			})
		}
	}
}

// The victim has more on its stream than the culprit, so its queue is the first to be full.
func TestACallThatWaitsForRoomInTheGPUsQueueEnds(t *testing.T) {
	testgpu.Need(t)
	for victim, role := range []string{"leader", "other"} {
		for _, how := range []string{"at a death", "with its context"} {
			t.Run(role+" "+how, func(t *testing.T) {
				culprit := 1 - victim
				job := testjob.Processes.Start(t, 2, func(ctx context.Context, c *comm.Comm) {
					r := newRig(ctx, t, c, 0)
					defer r.close()
					buf := upload(r, make([]float32, 10))
					ordered, cancel := context.WithCancel(cuda.OnStream(ctx, r.stream))
					defer cancel()
					reduce := func() error { return devcomm.AllReduce(ordered, r.d, buf, buf, collectives.Sum) }
					r.queueStuck(culprit)
					if c.Rank() == culprit {
						_ = testgpu.RepeatUntilFailure(reduce, func() {})
						testjob.Hear()
						return
					}
					for range 600 {
						r.launch("fill", 1, buf, uint64(0), int8(0), float32(0), uint64(0))
					}
					err := testgpu.RepeatUntilFailure(reduce, func() {
						fmt.Println("stuck")
						testjob.Hear()
						cancel()
					})
					if ordered.Err() != nil {
						assert.ErrorIs(t, err, context.Canceled)
					} else {
						assert.ErrorContains(t, err, fmt.Sprint("rank ", culprit))
					}
					assert.ErrorContains(t, r.stream.Sync(ctx), "has no result")
					fmt.Println("freed")
				})
				job.Await(victim, "stuck")
				if how == "with its context" {
					job.Tell(victim, "cancel")
					job.Await(victim, "freed")
				}
				job.Kill(culprit)
				job.ExpectAll(culprit)
			})
		}
	}
}

func TestEveryWrapperOfAStreamReportsItsFailure(t *testing.T) {
	const culprit = 1
	testgpu.Need(t)
	job := testjob.Processes.Start(t, 2, func(ctx context.Context, c *comm.Comm) {
		r := newRig(ctx, t, c, 0)
		defer r.close()
		own := r.stream
		r.stream = r.gpu.WrapStream(own.Handle())
		r.queueStuck(culprit)
		fmt.Println("queued")
		r.stream = r.gpu.WrapStream(own.Handle())
		r.expectFreedStream(culprit)
		r.stream = own
	})
	job.AwaitAll("queued")
	job.Kill(culprit)
	job.ExpectAll(culprit)
}

func TestCloseLeavesNothingOnTheGPU(t *testing.T) {
	testgpu.NeedFake(t)
	for _, s := range []placement{processes, processTCP, processesTwoGPUs} {
		t.Run(s.name, func(t *testing.T) {
			s.Run(t, 2, func(ctx context.Context, c *comm.Comm) {
				ordinal := 0
				if s.twoGPUs {
					ordinal = c.Rank()
				}
				use := func() map[string]int {
					r := newRig(ctx, t, c, ordinal)
					r.proxy(r.window(1))
					r.sum(ctx, 10)
					r.sum(cuda.OnStream(ctx, r.stream), 10)
					r.putToNext()
					r.close()
					return testgpu.Resources()
				}
				// A GPU keeps as many streams and staging areas as its copies have ever needed at once, which
				// is a few. A leak adds at least one with every use.
				const uses = 8
				first := use()
				var after map[string]int
				for range uses {
					after = use()
				}
				for name, n := range after {
					assert.Less(t, n-first[name], uses, name)
				}
				for _, name := range []string{"allocations", "mappings", "registrations", "events"} {
					assert.Zero(t, after[name], name)
				}
			})
		})
	}
}
