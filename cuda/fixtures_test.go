package cuda_test

import (
	"context"
	_ "embed"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/testjob"
	"github.com/tutti-go/tutti/memory"
)

//go:generate nvcc --ptx --gpu-architecture=compute_70 --output-file=testdata/kernels.ptx testdata/kernels.cu

//go:embed testdata/kernels.ptx
var testKernels []byte

func open(t testing.TB) *cuda.Device {
	d, err := cuda.Open(0)
	if err != nil {
		t.Skip(err)
	}
	return d
}

// A rig is one rank's device communicator on the GPU.
type rig struct {
	testing.TB
	ctx    context.Context
	c      *comm.Comm
	gpu    *cuda.Device
	d      *devcomm.Comm
	stream *cuda.Stream
	module *cuda.Module
}

// A setting is a way to lay out a job.
type setting struct {
	name string
	testjob.Layout
	tuning group.Tuning
}

var (
	inProcess   = setting{name: "goroutines", Layout: testjob.Goroutines}
	processes   = setting{name: "processes", Layout: testjob.Processes}
	overTCP     = setting{name: "goroutines-tcp", Layout: testjob.GoroutinesTCP}
	processTCP  = setting{name: "processes-tcp", Layout: testjob.ProcessesTCP}
	gpuEach     = setting{"gpu-each", testjob.Goroutines, group.Tuning{GPUEach: true}}
	processEach = setting{"processes-gpu-each", testjob.Processes, group.Tuning{GPUEach: true}}
)

func onGPU(t *testing.T, ranks int, fn func(*rig), settings ...setting) {
	if _, err := cuda.Count(); err != nil {
		t.Skip(err)
	}
	for _, s := range settings {
		t.Run(s.name, func(t *testing.T) {
			s.Run(t, ranks, func(ctx context.Context, c *comm.Comm) {
				r := newRig(ctx, t, c)
				defer r.close()
				fn(r)
			}, func(settings *group.Settings) { settings.Tuning = s.tuning })
		})
	}
}

func newRig(ctx context.Context, t testing.TB, c *comm.Comm) *rig {
	r := &rig{TB: t, ctx: ctx, c: c, gpu: open(t)}
	var err error
	r.stream, err = r.gpu.NewStream()
	require.NoError(t, err)
	r.module, err = r.gpu.Load(testKernels)
	require.NoError(t, err)
	for _, name := range []string{"empty", "fill", "pingpong", "greet", "await"} {
		r.kernel(name) // loading one later would wait for those that run
	}
	r.d, err = devcomm.New(ctx, c, devcomm.Requirements{Device: r.gpu, Connection: devcomm.ConnectFull, Signals: 2, Counters: 1, WorldBarriers: 1})
	require.NoError(t, err)
	return r
}

func (r *rig) close() {
	require.NoError(r, r.d.Close())
	require.NoError(r, r.stream.Close())
	require.NoError(r, r.module.Close())
}

func (r *rig) kernel(name string) *cuda.Kernel {
	k, err := r.module.Kernel(name)
	require.NoError(r, err)
	return k
}

func (r *rig) launch(name string, threads int, args ...any) {
	require.NoError(r, r.kernel(name).Launch(r.stream, cuda.Shape{Block: [3]int{threads}}, args...))
}

func (r *rig) meet() { require.NoError(r, r.d.World().Barrier(r.ctx, r.d.Context(0), 0)) }

// upload returns a copy of s on the GPU, which is freed with the test.
func upload[T any](t testing.TB, s []T) memory.Buffer[T] {
	b, err := memory.Alloc[T](cuda.Memory, memory.AnyDevice, len(s))
	require.NoError(t, err)
	t.Cleanup(func() { _ = b.Free() }) // unless the test has
	require.NoError(t, memory.Copy(t.Context(), b, memory.Of(s)))
	return b
}

func download[T any](t testing.TB, b memory.Buffer[T]) []T {
	s := make([]T, b.Len())
	require.NoError(t, memory.Copy(t.Context(), memory.Of(s), b))
	return s
}

func series(first, n int) []int64 {
	s := make([]int64, n)
	for i := range s {
		s[i] = int64(first + i)
	}
	return s
}
