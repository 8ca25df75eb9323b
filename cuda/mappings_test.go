package cuda_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

// until polls for what the fake driver has no way to announce.
func (r *rig) until(what string, done func() bool) {
	for !done() {
		require.NoError(r, r.ctx.Err(), what)
		time.Sleep(time.Millisecond)
	}
}

func TestBucketsAreMappedOnceAndUntilTheyAreFreed(t *testing.T) {
	testgpu.NeedFake(t)
	onGPU(t, 2, func(r *rig) {
		mappings := testgpu.Resources()["mappings"]
		buckets := make([]memory.Buffer[int64], 150) // more than a log of frees holds
		for i := range buckets {
			buckets[i] = upload(r, series(i, 1))
		}
		step := func(ctx context.Context) {
			for _, b := range buckets {
				require.NoError(r, devcomm.AllReduce(ctx, r.d, b, b, collectives.Sum))
			}
			require.NoError(r, r.stream.Sync(r.ctx))
		}
		step(r.ctx)
		imports := testgpu.Imports()
		require.NoError(r, buckets[0].Free()) // which must cost no other its mapping
		buckets = buckets[1:]
		step(cuda.OnStream(r.ctx, r.stream))
		assert.Equal(r, imports, testgpu.Imports())

		for _, b := range buckets {
			require.NoError(r, b.Free())
		}
		r.until("the leader unmaps", func() bool { return testgpu.Resources()["mappings"] <= mappings })
		r.barrier()
	}, processes)
}

// A real GPU has the memory back only once the leader has unmapped it. The fake shows that by its count, above.
func TestFreeGivesTheGPUBackWhatACollectiveHasUsed(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		size := realOrFake(1<<30, 1<<20)
		b, err := memory.Alloc[byte](cuda.Memory, r.gpu.SysDev(), size)
		require.NoError(r, err)
		require.NoError(r, devcomm.AllReduce(r.ctx, r.d, b.Slice(0, 8), b.Slice(0, 8), collectives.Sum))
		card, err := gpu.Open(0)
		require.NoError(r, err)
		available := func() (free int) {
			require.NoError(r, card.Do(func() error {
				bytes, _, err := driver.Available()
				free = int(bytes)
				return err
			}))
			return free
		}
		for _, rank := range []int{1, 0} {
			if r.c.Rank() == rank {
				before := available()
				require.NoError(r, b.Free())
				r.until("the memory is free", func() bool { return available() >= before+size/2 })
			}
			r.barrier()
		}
	}, processes)
}

func TestARankCommunicatesWhileReleasingAWindowWaitsForAKernel(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		w, buf := r.window(1), upload(r, []float32{0})
		_, err := w.Peer(1 - r.c.Rank())
		require.NoError(r, err)
		gate, open := r.newGate()
		r.barrier()
		r.launch("fill", 1, buf, uint64(1), int8(0), float32(1), gate)
		before, released := testgpu.Releases(), make(chan error)
		go func() { released <- w.Release(r.ctx) }()
		r.until("the unmapping begins", func() bool {
			_, err := w.Peer(r.c.Rank())
			return realOrFake(err != nil, testgpu.Releases() > before)
		})
		for range realOrFake(10_000, 1) { // a real driver does not say when it is inside the call
			r.barrier()
		}
		open()
		require.NoError(r, <-released)
	}, processes)
}

func TestAPeersPointerIsOneThatTheCardReaches(t *testing.T) {
	needTwoGPUs(t)
	check := func(t *testing.T) {
		cards, err := gpu.Identify()
		require.NoError(t, err)
		testjob.Goroutines.Run(t, 2, func(ctx context.Context, c *comm.Comm) {
			r := newRig(ctx, t, c, c.Rank())
			defer r.close()
			w, received := r.window(1), upload(r, []uint64{0})
			if _, err := w.Peer(1 - c.Rank()); cards[c.Rank()].CanAccess(cards[1-c.Rank()].Device) {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "cannot reach GPU")
			}
			p, arg := r.proxy(w)
			r.launch("put_barrier", 1, p.Context(), arg, uint64(0), received)
			require.NoError(t, p.Sync(ctx, r.stream))
			assert.Equal(t, []uint64{uint64(101 - c.Rank())}, download(r, received))
			r.barrier()
		})
	}
	t.Run("as the cards are", check)
	t.Run("without peer access", func(t *testing.T) { onOwnFake(t, func() { check(t) }, "TESTGPU_PEER_ACCESS=0") })
}

// A real driver that loads a kernel late waits for those that run, and the first here waits for the others.
func TestLoadLeavesNoKernelToLoadLater(t *testing.T) {
	onGPU(t, 1, func(r *rig) {
		second, err := r.gpu.NewStream()
		require.NoError(r, err)
		defer second.Close()
		gate, open := r.newGate()
		defer open()
		before := testgpu.KernelLoads()
		r.launch("fill", 1, uint64(0), uint64(0), int8(0), float32(0), gate)
		require.NoError(r, r.kernel("empty").Launch(second, cuda.Shape{}))
		require.NoError(r, second.Sync(r.ctx))
		assert.Equal(r, before, testgpu.KernelLoads())
	}, inProcess)
}
