package nccl_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda/nccl"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
)

func TestALibraryThatOneRankLacksIsAnErrorOnAll(t *testing.T) {
	onFakes(t, func(r *rig) {
		for _, c := range []struct{ file, want string }{
			{"/nowhere/libnccl.so.2", "looked for /nowhere/libnccl.so.2: "},
			{"libnone.so.2", "looked for libnone.so.2 in LD_LIBRARY_PATH"},
			{"libcuda.so.1", "that library is not NCCL"},
		} {
			var opts []nccl.Option
			if r.c.Rank() == 1 {
				opts = append(opts, nccl.WithLibrary(c.file))
			}
			err := r.join(r.ctx, opts...)
			assert.ErrorContains(r, err, c.want)
			assert.ErrorContains(r, err, "conda-forge")
		}
		require.NoError(r, r.join(r.ctx))
		sum[float32](r, 1)
	})
}

func TestTheVariableNamesTheLibraryAndAnOldOneIsRefused(t *testing.T) {
	testgpu.NeedFake(t)
	job := testjob.Processes.Prepare(t, 1, func(ctx context.Context, _ int) {
		c, err := testjob.Init(ctx)
		require.NoError(t, err)
		defer c.Close()
		r := bareRig(ctx, t, c, 0)
		assert.ErrorContains(t, r.join(ctx), "looked for /nowhere/libnccl.so.2")
		err = r.join(ctx, nccl.WithLibrary("libnccl.so.2"))
		assert.ErrorContains(t, err, "NCCL 2.27.3 or later is needed")
		assert.ErrorContains(t, err, "that is version 2.26.5")
	})
	job.Launch(0, "TUTTI_NCCL_LIBRARY=/nowhere/libnccl.so.2", "TESTGPU_NCCL_VERSION=22605")
	assert.NotContains(t, job.Expect(0), "unknown setting")
}

func TestAllRanksMustAskForNCCLOrNone(t *testing.T) {
	onFakes(t, func(r *rig) {
		devices := []devcomm.Device{r.gpu, nccl.On(r.gpu)}
		_, err := devcomm.New(r.ctx, r.c, devcomm.Requirements{Device: devices[r.c.Rank()]})
		assert.ErrorContains(r, err, "cuda under NCCL")
	})
}

func TestANilGPUIsRefused(t *testing.T) {
	err := comm.Run(t.Context(), 1, func(ctx context.Context, c *comm.Comm) error {
		_, err := devcomm.New(ctx, c, devcomm.Requirements{Device: nccl.On(nil)})
		return err
	})
	assert.ErrorContains(t, err, "the GPU is nil")
}

func TestSetUpThatFailsOnOneRankFailsOnAllAndCanBeRepeated(t *testing.T) {
	onFakes(t, func(r *rig) {
		mend := func() {}
		if r.c.Rank() == 1 {
			mend = testgpu.Fail.Inject(1)
		}
		assert.ErrorContains(r, r.join(r.ctx), "internal error")
		assert.Zero(r, testgpu.NCCLCommunicators(r.c.Rank()))
		mend()
		require.NoError(r, r.join(r.ctx))
		sum[float32](r, 1)
	})
}

// cancelWhen returns a context that ends once a condition holds.
func cancelWhen(ctx context.Context, condition func() bool) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for !condition() && ctx.Err() == nil {
			runtime.Gosched()
		}
	}()
	return ctx
}

func TestSetUpCanBeCancelled(t *testing.T) {
	for made, fault := range []testgpu.NCCLFault{testgpu.StallSetUp, testgpu.StallSplit} {
		t.Run(string(fault), func(t *testing.T) {
			onFakes(t, func(r *rig) {
				defer fault.Inject(r.c.Rank())()
				if r.c.Rank() == 0 {
					ctx := cancelWhen(r.ctx, func() bool { return testgpu.NCCLCommunicators(0) > made })
					assert.ErrorIs(r, r.join(ctx), context.Canceled)
				} else {
					assert.Error(r, r.join(r.ctx))
				}
				assert.Zero(r, testgpu.NCCLCommunicators(r.c.Rank()))
			})
		})
	}
}

func TestCallsWorkIfNCCLIsToldNeverToBlock(t *testing.T) {
	t.Setenv("NCCL_COMM_BLOCKING", "0")
	startProcesses(t, 2, func(r *rig) { sum[float32](r, 1) }).ExpectAll()
}

func TestVariablesThatWouldLetNCCLHangAreRefused(t *testing.T) {
	for name, value := range map[string]string{"NCCL_COMM_BLOCKING": "1", "NCCL_COMM_SPLIT_SHARE_RESOURCES": "0"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			onFakes(t, func(r *rig) { assert.ErrorContains(r, r.join(r.ctx), name+"="+value) })
		})
	}
}

// The real library cannot be made to stall, so this test gives up at various points of its set-up.
func TestSetUpLeavesNothingInTheWayWheneverItIsCancelled(t *testing.T) {
	if testgpu.IsFake() {
		t.Skip("TestSetUpCanBeCancelled does this on the fake, without a clock")
	}
	startProcesses(t, 2, func(r *rig) {
		require.NoError(r, r.d.Close())
		start := time.Now()
		require.NoError(r, r.join(r.ctx))
		whole := time.Since(start)
		const points = 6
		for point := range time.Duration(points) {
			patience := time.Millisecond + whole*point/points
			dup, err := r.c.Dup(r.ctx)
			require.NoError(r, err)
			ctx, cancel := context.WithTimeout(r.ctx, patience)
			if _, err = devcomm.New(ctx, dup, devcomm.Requirements{Device: nccl.On(r.gpu)}); err != nil {
				assert.ErrorContains(r, err, "deadline exceeded")
			}
			cancel()
			_ = dup.Close() // which may report the other rank's giving up
		}
		sum[float32](r, 1)
	}).ExpectAll()
}
