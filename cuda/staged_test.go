package cuda_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/sys/memorder"
	"github.com/tutti-go/tutti/memory"
)

func TestLongCollectivesBetweenHostsCopyNoBufferToTheHeap(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		const n = 1<<19 + 77 // in a block: more chunks than are under way
		me := r.c.Rank()
		input, all := upload(r, series(me*2*n, 2*n)), upload(r, make([]int64, 2*n))
		own, twice := all.Slice(me*n, me*n+n), make([]int64, 2*n)
		for i := range twice {
			twice[i] = int64(2*i + 2*n)
		}
		for _, c := range []struct {
			name   string
			call   func() error
			result memory.Buffer[int64]
			want   []int64
		}{
			{"Broadcast", func() error { return devcomm.Broadcast(r.ctx, r.d, all, 1) }, all, series(2*n, 2*n)},
			{
				"AllGather", func() error { return devcomm.AllGather(r.ctx, r.d, all, own) },
				all, slices.Concat(series(0, n), series(3*n, n)),
			},
			{
				"AllToAll", func() error { return devcomm.AllToAll(r.ctx, r.d, all, all) },
				all, slices.Concat(series(me*n, n), series(2*n+me*n, n)),
			},
			{
				"ReduceScatter", func() error { return devcomm.ReduceScatter(r.ctx, r.d, own, all, collectives.Sum) },
				own, twice[me*n:][:n],
			},
			{
				"Reduce", func() error { return devcomm.Reduce(r.ctx, r.d, all, all, collectives.Sum, 1) },
				all, [][]int64{series(0, 2*n), twice}[me],
			},
		} {
			require.NoError(r, c.call()) // the CPUs' collective gets its own scratch memory
			require.NoError(r, memory.Copy(r.ctx, all, input))
			var start, end runtime.MemStats
			runtime.ReadMemStats(&start)
			require.NoError(r, c.call())
			runtime.ReadMemStats(&end)
			assert.True(r, slices.Equal(c.want, download(r, c.result)), c.name)
			if !memorder.RaceDetector { // which makes pools forget
				assert.Less(r, end.TotalAlloc-start.TotalAlloc, uint64(8*n), c.name)
			}
		}
	}, processTCP)
}

// The hosts' first ranks exchange chunks on a communicator of their own. Rank 1 gives up while it waits for its GPU,
// and so outside that one, in which rank 0 is waiting for it.
func TestAFailureEndsAnAllReduceBetweenHosts(t *testing.T) {
	t.Setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1") // so that a wait on one stream holds up all
	onGPU(t, 2, func(r *rig) {
		b := upload(r, series(0, 1))
		gate, open := r.newGate()
		require.NoError(r, devcomm.AllReduce(r.ctx, r.d, b, b, collectives.Sum))
		after, err := r.c.Dup(r.ctx)
		require.NoError(r, err)
		defer after.Close()
		require.NoError(r, collectives.Barrier(r.ctx, after))
		ctx := r.ctx
		if r.c.Rank() == 1 {
			r.inContext(func() error { return driver.Stream(r.stream.Handle()).WaitValue(driver.Memory(uintptr(gate), 8), 1) })
			short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			ctx = short
			go func() {
				<-r.c.Done()
				open()
			}()
		}
		assert.Error(r, devcomm.AllReduce(ctx, r.d, b, b, collectives.Sum))
		require.NoError(r, collectives.Barrier(r.ctx, after)) // so that it is not rank 1's Close which frees rank 0
	}, processTCP)
}
