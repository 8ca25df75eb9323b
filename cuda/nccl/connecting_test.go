package nccl

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/cuda/internal/gpucomm"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
)

// NCCL connects two ranks inside their first call. Rank 1 never makes that, as if it hung right after the ranks had agreed.
func TestACallThatWaitsInsideNCCLForAPeerToConnectEnds(t *testing.T) {
	testgpu.NeedNCCL(t)
	for _, how := range []string{"at a death", "with its context"} {
		t.Run(how, func(t *testing.T) {
			job := testjob.Processes.Prepare(t, 2, func(ctx context.Context, rank int) {
				n := connected(ctx, t)
				if rank == 1 {
					testjob.Hear()
					return
				}
				if testgpu.IsFake() {
					testgpu.StallLaunches.Inject(0)
				}
				buf, err := n.gpu.Alloc(8)
				require.NoError(t, err)
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				time.AfterFunc(100*time.Millisecond, func() {
					fmt.Println("waiting")
					testjob.Hear()
					cancel()
				})
				go n.watch(nil, n.checkRanks)

				require.NoError(t, n.turn.take(ctx))
				s := gpucomm.Stream{GPU: n.gpu, Stream: n.stream, Ledger: new(gpucomm.Ledger)} // so that only the launch can wait
				err = n.run(ctx, s, 1, func(c *libnccl.Comm, _ int) error { return c.Recv(buf.Bytes, 1, uintptr(s.Stream)) })
				require.Error(t, err)
				if ctx.Err() != nil {
					assert.ErrorIs(t, err, context.Canceled)
				} else {
					assert.ErrorContains(t, n.cause(ctx, err), "rank 1")
				}
				n.halt()
				fmt.Println("freed")
			})
			for rank := range 2 {
				job.Launch(rank, testgpu.OnHostOfItsOwn(rank)...)
			}
			job.Await(0, "waiting")
			if how == "with its context" {
				job.Tell(0, "cancel")
				job.Await(0, "freed")
			}
			job.Kill(1)
			job.ExpectAll(1)
		})
	}
}

// connected joins the job, and returns this rank's communicator on the first GPU.
func connected(ctx context.Context, t *testing.T) *communicator {
	c, err := testjob.Init(ctx)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() }) // which may report the failure again
	card, err := gpu.Open(0)
	require.NoError(t, err)
	library, err := libnccl.Load("")
	require.NoError(t, err)
	n := &communicator{gpu: card, group: (*group.Group)(c), turn: newTurn()}
	require.NoError(t, n.connect(ctx, c, library, nil))
	return n
}
