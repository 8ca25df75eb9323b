package nccl_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/nccl"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

func TestMain(m *testing.M) { testgpu.Main(m) }

// A rig is one rank's device communicator under NCCL.
type rig struct {
	*testing.T
	ctx     context.Context
	c       *comm.Comm
	gpu     *cuda.Device
	d       *devcomm.Comm
	stream  *cuda.Stream
	ordered context.Context // on the stream
	buffers []interface{ Free() error }
}

// bareRig returns a rig that has no device communicator yet.
func bareRig(ctx context.Context, t *testing.T, c *comm.Comm, ordinal int) *rig {
	r := &rig{T: t, ctx: ctx, c: c}
	var err error
	r.gpu, err = cuda.Open(ordinal)
	require.NoError(t, err)
	r.stream, err = r.gpu.NewStream()
	require.NoError(t, err)
	r.ordered = cuda.OnStream(ctx, r.stream)
	return r
}

func (r *rig) join(ctx context.Context, opts ...nccl.Option) (err error) {
	r.d, err = devcomm.New(ctx, r.c, devcomm.Requirements{Device: nccl.On(r.gpu, opts...), Connection: devcomm.ConnectFull, Signals: 1})
	return err
}

func (r *rig) close() {
	require.NoError(r, r.d.Close())
	require.NoError(r, r.stream.Close())
	for _, b := range r.buffers {
		require.NoError(r, b.Free())
	}
}

// startProcesses starts ranks that share the first GPU, which NCCL accepts since each claims a host of its own.
func startProcesses(t *testing.T, ranks int, fn func(*rig), opts ...comm.Option) *testjob.Job {
	testgpu.NeedNCCL(t)
	job := testjob.Processes.Prepare(t, ranks, func(ctx context.Context, _ int) {
		c, err := testjob.Init(ctx, opts...)
		require.NoError(t, err)
		defer c.Close()
		r := bareRig(ctx, t, c, 0)
		defer r.close()
		require.NoError(t, r.join(ctx))
		fn(r)
	})
	for rank := range ranks {
		job.Launch(rank, testgpu.OnHostOfItsOwn(rank)...)
	}
	return job
}

// onFakes runs two ranks in this process, each on a GPU of the fake driver. They have not joined yet.
func onFakes(t *testing.T, fn func(*rig)) {
	testgpu.NeedFake(t)
	testjob.Goroutines.Run(t, 2, func(ctx context.Context, c *comm.Comm) {
		r := bareRig(ctx, t, c, c.Rank())
		fn(r)
		r.close()
	})
}

// launches requires that fn has the fake NCCL launch so many kernels for this rank.
func (r *rig) launches(kernels int, fn func()) {
	r.Helper()
	before := testgpu.NCCLKernels(r.c.Rank())
	fn()
	if testgpu.IsFake() {
		require.Equal(r, kernels, testgpu.NCCLKernels(r.c.Rank())-before, "NCCL's kernels")
	}
}

// upload returns a copy of s on the rig's GPU.
func upload[T any](r *rig, s ...T) memory.Buffer[T] {
	b, err := memory.Alloc[T](cuda.Memory, r.gpu.SysDev(), len(s))
	require.NoError(r, err)
	r.buffers = append(r.buffers, b)
	require.NoError(r, memory.Copy(r.ctx, b, memory.Of(s)))
	return b
}

// download waits for the rig's stream, and returns a copy of b.
func download[T any](r *rig, b memory.Buffer[T]) []T {
	require.NoError(r, r.stream.Sync(r.ctx))
	s := make([]T, b.Len())
	require.NoError(r, memory.Copy(r.ctx, memory.Of(s), b))
	return s
}

func series(first, n int) []int64 {
	s := make([]int64, n)
	for i := range s {
		s[i] = int64(first + i)
	}
	return s
}
