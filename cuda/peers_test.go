package cuda_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/gin"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
)

// sum makes an AllReduce of n elements into a buffer of its own, and checks the result.
func (r *rig) sum(ctx context.Context, n int) {
	dst, src := upload(r, make([]int64, n)), upload(r, series(r.c.Rank(), n))
	require.NoError(r, devcomm.AllReduce(ctx, r.d, dst, src, collectives.Sum))
	require.NoError(r, r.stream.Sync(r.ctx))
	want, size := series(0, n), int64(r.c.Size())
	for i := range want {
		want[i] = want[i]*size + size*(size-1)/2
	}
	assert.True(r, slices.Equal(want, download(r, dst)), "%d elements", n)
	require.NoError(r, dst.Free())
	require.NoError(r, src.Free())
}

// putToNext puts to the next rank, and checks what the one before has put.
func (r *rig) putToNext() {
	w, g := r.window(100), r.d.Context(0)
	me, size := r.c.Rank(), r.c.Size()
	src := upload(r, series(me, 100))
	require.NoError(r, gin.Put(r.ctx, g, (me+1)%size, w, src, gin.AddSignal(1, 1)))
	require.NoError(r, g.WaitMore(r.ctx, 1, 1))
	assert.Equal(r, series((me+size-1)%size, 100), download(r, w.Local()))
	r.barrier()
	require.NoError(r, src.Free())
}

func TestOneRankOfEachGPUReducesForIt(t *testing.T) {
	testgpu.NeedFake(t)
	onGPU(t, 4, func(r *rig) {
		const oneShot = 256 << 10 / 8
		card, leads := r.c.Rank()%2, r.c.Rank() < 2
		for _, n := range []int{100, oneShot, oneShot + 1, 3*oneShot + 5} {
			for _, ctx := range []context.Context{r.ctx, cuda.OnStream(r.ctx, r.stream)} {
				before := testgpu.Launches(card)
				r.sum(ctx, n)
				assert.Equal(r, leads, testgpu.Launches(card) > before, "%d elements on rank %d", n, r.c.Rank())
			}
		}
		assert.False(r, testgpu.HasContext(1-card))
	}, processesTwoGPUs)
}

func TestOnlyAReductionWithinAGPUTakesAllOfIt(t *testing.T) {
	testgpu.NeedFake(t)
	onGPU(t, 2, func(r *rig) {
		const multiprocessors = 8
		b := upload(r, make([]int64, 1<<14))
		blocks, launches := testgpu.Blocks(), testgpu.Launches(0)
		require.NoError(r, devcomm.AllReduce(r.ctx, r.d, b, b, collectives.Sum))
		if r.c.Rank() > 0 {
			return
		}
		each := (testgpu.Blocks() - blocks) / (testgpu.Launches(0) - launches)
		if r.is(processes) {
			assert.Greater(r, each, multiprocessors)
		} else {
			assert.Equal(r, multiprocessors/2, each)
		}
	}, processes, processesTwoGPUs, processTCP)
}

// Were the ranks to open their own process's handles, the driver would refuse, and the CPU do the work.
func TestRanksOfOneProcessReachEachOtherByAddress(t *testing.T) {
	testgpu.NeedFake(t)
	onGPU(t, 2, func(r *rig) {
		before := testgpu.Launches(0)
		r.sum(r.ctx, 10)
		assert.Greater(r, testgpu.Launches(0), before)
	}, inProcess, twoGPUs)
}

func TestGPUsThatCannotReachEachOtherStillCommunicate(t *testing.T) {
	body := func(r *rig) {
		r.sum(r.ctx, 1000)
		r.sum(cuda.OnStream(r.ctx, r.stream), 1000)
		r.putToNext()
	}
	t.Setenv("TESTGPU_PEER_ACCESS", "0")
	onGPU(t, 2, body, processesTwoGPUs)
	t.Run("goroutines", func(t *testing.T) {
		onOwnFake(t, func() {
			testjob.Goroutines.Run(t, 2, func(ctx context.Context, c *comm.Comm) {
				r := newRig(ctx, t, c, c.Rank())
				defer r.close()
				body(r)
			})
		})
	})
}

func TestANilGPUOnOneRankFailsNewOnAll(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		for _, bad := range []*cuda.Device{nil, {}} {
			req := devcomm.Requirements{Device: r.gpu}
			if r.c.Rank() == 1 {
				req.Device = bad
			}
			_, err := devcomm.New(r.ctx, r.c, req)
			assert.ErrorContains(r, err, "the GPU is nil")
		}
		r.sum(r.ctx, 1)
	}, inProcess)
}

func TestPeersUnmapWhatAnotherLibraryHasFreed(t *testing.T) {
	testgpu.NeedFake(t)
	onGPU(t, 2, func(r *rig) {
		primary, err := driver.Device(0).Retain()
		require.NoError(r, err)
		tensors := make([][]byte, 5) // all at once, so that none takes the addresses of another
		for i := range tensors {
			require.NoError(r, primary.Do(func() (err error) {
				tensors[i], err = driver.Alloc(8)
				return err
			}))
		}
		before := testgpu.Resources()["mappings"]
		for _, tensor := range tensors {
			b, err := cuda.Wrap[int64](elem.Address(tensor), 1)
			require.NoError(r, err)
			require.NoError(r, devcomm.AllReduce(r.ctx, r.d, b, b, collectives.Sum))
			assert.LessOrEqual(r, testgpu.Resources()["mappings"], before+1)
			require.NoError(r, primary.Do(func() error { return driver.Free(tensor) }))
		}
	}, processes)
}
