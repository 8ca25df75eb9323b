package cuda_test

import (
	"context"
	_ "embed"
	"path"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/settings"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

//go:generate nvcc --ptx --gpu-architecture=compute_70 --output-file=testdata/kernels.ptx testdata/kernels.cu
//go:generate nvcc --ptx --gpu-architecture=compute_70 --output-file=testdata/plain.ptx testdata/plain.cu

//go:embed testdata/kernels.ptx
var testKernels []byte

//go:embed testdata/plain.ptx
var plainKernels []byte

func TestMain(m *testing.M) { testgpu.Main(m, "testdata/kernels.cu", "testdata/plain.cu") }

func open(t testing.TB, ordinal int) *cuda.Device {
	testgpu.Need(t)
	d, err := cuda.Open(ordinal)
	require.NoError(t, err)
	return d
}

// realOrFake chooses how much to do: less on the fake driver, where the CPU does all the work.
func realOrFake[T any](onReal, onFake T) T {
	if testgpu.IsFake() {
		return onFake
	}
	return onReal
}

// needTwoGPUs skips a test on a machine with one GPU. The fake has two.
func needTwoGPUs(t *testing.T) {
	testgpu.Need(t)
	if n, _ := cuda.Count(); n < 2 {
		t.Skip("the test needs two GPUs")
	}
}

// onOwnFake is [inOwnProcess] for variables that only the fake driver reads.
func onOwnFake(t *testing.T, fn func(), env ...string) {
	testgpu.NeedFake(t)
	inOwnProcess(t, fn, env...)
}

// inOwnProcess runs fn in a process of its own, in which the driver starts with some more variables.
func inOwnProcess(t *testing.T, fn func(), env ...string) {
	testgpu.Need(t)
	job := testjob.Processes.Prepare(t, 1, func(context.Context, int) { fn() })
	job.Launch(0, env...)
	job.Expect(0)
}

// A rig is one rank's device communicator on the GPU.
type rig struct {
	testing.TB
	ctx     context.Context
	c       *comm.Comm
	gpu     *cuda.Device
	ordinal int // of that
	d       *devcomm.Comm
	stream  *cuda.Stream
	module  *cuda.Module
}

// A placement says where the ranks of a job are, and what joins them.
type placement struct {
	name string
	testjob.Layout
	tuning  settings.Tuning
	twoGPUs bool // the ranks are on the first two by turns
}

var (
	inProcess        = placement{name: "goroutines", Layout: testjob.Goroutines}
	processes        = placement{name: "processes", Layout: testjob.Processes}
	overTCP          = placement{name: "goroutines-tcp", Layout: testjob.GoroutinesTCP}
	processTCP       = placement{name: "processes-tcp", Layout: testjob.ProcessesTCP}
	gpuEach          = placement{name: "gpu-each", Layout: testjob.Goroutines, tuning: settings.Tuning{GPUEach: true}}
	processEach      = placement{name: "processes-gpu-each", Layout: testjob.Processes, tuning: settings.Tuning{GPUEach: true}}
	twoHosts         = placement{name: "two-hosts", Layout: testjob.Goroutines, tuning: settings.Tuning{Hosts: []int{0, 0, 1}}}
	twoGPUs          = placement{name: "two-gpus", Layout: testjob.Goroutines, twoGPUs: true}
	processesTwoGPUs = placement{name: "processes-two-gpus", Layout: testjob.Processes, twoGPUs: true}
)

func onGPU(t *testing.T, ranks int, fn func(*rig), placements ...placement) {
	testgpu.Need(t)
	for _, s := range placements {
		t.Run(s.name, func(t *testing.T) {
			gpus := 1
			if s.twoGPUs {
				needTwoGPUs(t)
				gpus = 2
			}
			s.Run(t, ranks, func(ctx context.Context, c *comm.Comm) {
				r := newRig(ctx, t, c, c.Rank()%gpus)
				defer r.close()
				fn(r)
			}, settings.OptionFunc(func(o *settings.Settings) { o.Hooks.Tuning = s.tuning }))
		})
	}
}

func newRig(ctx context.Context, t testing.TB, c *comm.Comm, ordinal int) *rig {
	r := &rig{TB: t, ctx: ctx, c: c, gpu: open(t, ordinal), ordinal: ordinal}
	var err error
	r.stream, err = r.gpu.NewStream()
	require.NoError(t, err)
	r.module, err = r.gpu.Load(testKernels)
	require.NoError(t, err)
	r.d, err = devcomm.New(ctx, c, devcomm.Requirements{
		Device: r.gpu, Connection: devcomm.ConnectFull, Signals: 2, Counters: 1, WorldBarriers: 1,
	})
	require.NoError(t, err)
	return r
}

// is reports whether the rig's test is the one for a placement.
func (r *rig) is(s placement) bool { return path.Base(r.Name()) == s.name }

func (r *rig) close() {
	require.NoError(r, r.d.Close())
	require.NoError(r, r.stream.Close())
	require.NoError(r, r.module.Close())
}

// inContext calls fn with the context of the rig's GPU current.
func (r *rig) inContext(fn func() error) {
	primary, err := driver.Device(r.ordinal).Retain()
	require.NoError(r, err)
	require.NoError(r, primary.Do(fn))
}

func (r *rig) kernel(name string) *cuda.Kernel {
	k, err := r.module.Kernel(name)
	require.NoError(r, err)
	return k
}

func (r *rig) launch(name string, threads int, args ...any) {
	require.NoError(r, r.kernel(name).Launch(r.stream, cuda.Shape{Block: [3]int{threads}}, args...))
}

// newGate returns the argument for a kernel's gate, which opens without the driver's help.
func (r *rig) newGate() (gate uint64, open func()) {
	b, err := memory.Alloc[int32](cuda.Pinned, r.gpu.SysDev(), 2) // a stream waits for 64 bits
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, b.Free()) })
	word := b.Host()
	return uint64(elem.Address(elem.Bytes(word))), func() { atomic.StoreInt32(&word[0], 1) }
}

func (r *rig) barrier() { require.NoError(r, r.d.World().Barrier(r.ctx, r.d.Context(0), 0)) }

// upload returns a copy of s on a GPU, which for a rig is its own. It is freed with the test.
func upload[T any](t testing.TB, s []T) memory.Buffer[T] {
	dev := memory.AnyDevice
	if r, ok := t.(*rig); ok {
		dev = r.gpu.SysDev()
	}
	b, err := memory.Alloc[T](cuda.Memory, dev, len(s))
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
