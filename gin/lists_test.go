package gin_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/gin"
	"github.com/tutti-go/tutti/memory"
)

// emptySegment returns one that has no data, and whose buffer and window are both gone.
func (r *rig) emptySegment(ctx context.Context) gin.Segment[int64] {
	w, err := devcomm.NewWindow[int64](ctx, r.d, 1)
	require.NoError(r.t, err)
	s := gin.Segment[int64]{Local: w.Local().Slice(0, 0), Remote: w.Slice(0, 0)}
	require.NoError(r.t, w.Release(ctx))
	return s
}

func TestEmptySegmentsAreLeftOutWhateverTheyReferTo(t *testing.T) {
	onEachLayout(t, 2, 3, func(t *testing.T, ctx context.Context, r *rig) {
		gone := r.emptySegment(ctx)
		for _, empty := range [][]int{{1}, {0, 2}, {0, 1, 2}} {
			copy(r.w.Local().Host(), []int64{-1, -1, -1})
			r.land(ctx)
			src, got, want := series(1, 3), []int64{-1, -1, -1}, series(1, 3)
			var puts, gets []gin.Segment[int64]
			for i := range 3 {
				puts = append(puts, gin.Segment[int64]{Local: memory.Of(src[i : i+1]), Remote: r.w.Slice(i, i+1)})
				gets = append(gets, gin.Segment[int64]{Local: memory.Of(got[i : i+1]), Remote: r.w.Slice(i, i+1)})
			}
			for _, i := range empty {
				puts[i], gets[i], want[i] = gone, gin.Segment[int64]{}, -1
			}
			require.NoError(t, gin.PutSGL(ctx, r.g, r.next, puts))
			r.land(ctx)
			assert.Equal(t, want, r.w.Local().Host())
			require.NoError(t, gin.GetSGL(ctx, r.g, r.next, gets))
			r.land(ctx)
			assert.Equal(t, want, got)
		}
	})
}

func TestAListWithoutDataCountsAtOnceAndStillSignals(t *testing.T) {
	onEachLayout(t, 2, manyElements, func(t *testing.T, ctx context.Context, r *rig) {
		lists := [][]gin.Segment[int64]{nil, {{}, r.emptySegment(ctx)}}
		require.NoError(t, gin.Put(ctx, r.g, r.next, r.w, memory.Of(series(1, manyElements)))) // keeps the lane busy
		for i, list := range lists {
			require.NoError(t, gin.PutSGL(ctx, r.g, r.next, list, gin.AddSignal(0, 2), gin.IncCounter(1)))
			count, err := r.g.ReadCounter(1)
			require.NoError(t, err)
			assert.EqualValues(t, i+1, count)
		}
		r.land(ctx)
		assert.EqualValues(t, 4, r.signal(0))
	})
}

func TestAListMayBeLongerThanASystemCallTakes(t *testing.T) {
	const n = 5000
	onEachLayout(t, 2, n, func(t *testing.T, ctx context.Context, r *rig) {
		local, list := series(0, n), make([]gin.Segment[int64], n)
		for i := range list {
			list[i] = gin.Segment[int64]{Local: memory.Of(local[i : i+1]), Remote: r.w.Slice(n-1-i, n-i)}
		}
		require.NoError(t, gin.PutSGL(ctx, r.g, r.next, list))
		r.land(ctx)
		reversed := series(0, n)
		slices.Reverse(reversed)
		assert.Equal(t, reversed, r.w.Local().Host())

		clear(local)
		require.NoError(t, gin.GetSGL(ctx, r.g, r.next, list))
		clear(list) // it is not borrowed
		require.NoError(t, r.g.Flush(ctx))
		assert.Equal(t, series(0, n), local)
	})
}

func TestFilesAndPiecesArePutAndGot(t *testing.T) {
	const n = 300_000 // more than is staged at a time
	onEachLayout(t, 2, 2*n, func(t *testing.T, ctx context.Context, r *rig) {
		f, err := os.Create(filepath.Join(t.TempDir(), "elements"))
		require.NoError(t, err)
		defer f.Close()
		heap := func(n int) memory.Buffer[int64] { return memory.Of(make([]int64, n)) }
		for i, local := range []memory.Buffer[int64]{
			memory.File[int64](f, 3, n),
			memory.Join(heap(5), heap(n).Strided(100, 3, 7), heap(n-305)),
			memory.Join(heap(5), memory.File[int64](f, 0, n).Strided(10, 2, 3), memory.File[int64](f, 1000, n-25)),
		} {
			want, got, remote := series(i, n), make([]int64, n), r.w.Slice(i, 2*n).Strided(n/1000, 1000, 1500)
			require.NoError(t, memory.Copy(ctx, local, memory.Of(want)))
			require.NoError(t, gin.Put(ctx, r.g, r.next, remote, local, gin.AddSignal(0, 1), gin.IncCounter(0)))
			require.NoError(t, r.g.WaitMore(ctx, 0, 1))
			require.NoError(t, memory.Copy(ctx, memory.Of(got), remote.Local()))
			assert.True(t, slices.Equal(want, got), "put %d", i)

			require.NoError(t, r.g.WaitCounter(ctx, 0, uint64(i+1)))
			r.land(ctx)
			require.NoError(t, memory.Copy(ctx, local, heap(n)))
			require.NoError(t, gin.Get(ctx, r.g, r.next, local, remote))
			r.land(ctx)
			require.NoError(t, memory.Copy(ctx, memory.Of(got), local))
			assert.True(t, slices.Equal(want, got), "get %d", i)
		}
	})
}
