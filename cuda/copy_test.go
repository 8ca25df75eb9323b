package cuda_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/gin"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/memory"
)

func TestPageableAccessIsOnlyForMemoryWithAnAddress(t *testing.T) {
	for _, c := range []struct{ able, asked int }{{0, 0}, {0, 1}, {1, 0}, {1, 1}} {
		t.Run(fmt.Sprintf("able=%d,asked=%d", c.able, c.asked), func(t *testing.T) {
			onOwnFake(t, func() {
				const n = 100_000
				f, err := os.Create(filepath.Join(t.TempDir(), "data"))
				require.NoError(t, err)
				defer f.Close()
				file := memory.File[int64](f, 0, n)
				device, host := upload(t, make([]int64, n)), memory.Of(series(0, n))
				require.NoError(t, memory.Copy(t.Context(), file, host))
				load := func(src memory.Buffer[int64], direct bool) (plan string) {
					require.NoError(t, memory.Copy(t.Context(), device, memory.Of(make([]int64, n))))
					plan, err := memory.Plan(device, src)
					require.NoError(t, err)
					before := testgpu.PageableCopies()
					require.NoError(t, memory.Copy(t.Context(), device, src))
					assert.Equal(t, direct, testgpu.PageableCopies() > before, plan)
					assert.Equal(t, direct, strings.Contains(plan, "GPU pageable upload"), plan)
					assert.True(t, slices.Equal(host.Host(), download(t, device)), plan)
					return plan
				}
				const staged = "file read into staging, then GPU upload"
				enabled := c.able == 1 && c.asked == 1
				load(host, enabled)
				assert.Contains(t, load(file, false), staged)
				assert.Contains(t, load(memory.Join(file.Slice(0, n/2), host.Slice(n/2, n)), enabled), staged)
			}, fmt.Sprint("TESTGPU_PAGEABLE_ACCESS=", c.able), fmt.Sprint("TUTTI_CUDA_PAGEABLE_ACCESS=", c.asked))
		})
	}
}

func TestLargeSegmentsMoveWithEveryDriver(t *testing.T) {
	for version, batches := range map[string]int{"12000": 0, "12080": 1, "13000": 1} {
		t.Run(version, func(t *testing.T) {
			testgpu.NeedFake(t)
			t.Setenv("TESTGPU_VERSION", version)
			onGPU(t, 1, func(r *rig) {
				const n = 1 << 20
				w, g := r.window(2*n), r.d.Context(0)
				src := upload(r, series(0, 2*n))
				before := testgpu.BatchCopies()
				require.NoError(r, gin.PutSGL(r.ctx, g, 0, []gin.Segment[int64]{
					{Local: src.Slice(0, n), Remote: w.Slice(n, 2*n)}, {}, {Local: src.Slice(n, 2*n), Remote: w.Slice(0, n)},
				}))
				require.NoError(r, g.Flush(r.ctx))
				assert.Equal(r, batches, testgpu.BatchCopies()-before)
				assert.True(r, slices.Equal(append(series(n, n), series(0, n)...), download(r, w.Local())))
			}, processes)
		})
	}
}

func TestCopiesJoinTwoGPUs(t *testing.T) {
	for _, access := range []string{"0", "1"} {
		t.Run("peer access="+access, func(t *testing.T) {
			onOwnFake(t, func() {
				const n = 1000
				open(t, 0)
				src := upload(t, series(0, n))
				dst, err := memory.Alloc[int64](cuda.Memory, open(t, 1).SysDev(), 2*n)
				require.NoError(t, err)
				for _, layout := range []memory.Buffer[int64]{dst.Strided(n, 1, 2), dst.Slice(0, n)} {
					back := upload(t, make([]int64, n))
					require.NoError(t, memory.Copy(t.Context(), layout, src))
					require.NoError(t, memory.Copy(t.Context(), back, layout))
					assert.Equal(t, series(0, n), download(t, back))
				}
				infos, err := cuda.Topology()
				require.NoError(t, err)
				assert.Equal(t, access == "1", infos[0].Peers[1].Access)
			}, "TESTGPU_PEER_ACCESS="+access)
		})
	}
}

func TestSmallUploadsLeaveTheComputeEngineAlone(t *testing.T) {
	open(t, 0)
	const room = 40 << 10
	pinned, err := memory.Alloc[byte](cuda.Pinned, memory.AnyDevice, room)
	require.NoError(t, err)
	for i := range pinned.Host() {
		pinned.Host()[i] = byte(1 + i%251)
	}
	for _, n := range []int{2, 3, 8, 1001, 16 << 10, 32<<10 - 1, 32 << 10} {
		for _, src := range []memory.Buffer[byte]{pinned.Slice(5, 5+n), memory.Of(pinned.Host()[7:][:n])} {
			device, want := upload(t, make([]byte, room)), make([]byte, room)
			copy(want[3:], src.Host())
			before := testgpu.InlineUploads()
			require.NoError(t, memory.Copy(t.Context(), device.Slice(3, 3+n), src))
			assert.Equal(t, before, testgpu.InlineUploads(), "%d bytes", n)
			assert.True(t, slices.Equal(want, download(t, device)), "%d bytes", n)
		}
	}
	plan, err := memory.Plan(upload(t, make([]byte, room)), pinned)
	require.NoError(t, err)
	assert.Contains(t, plan, "from pinned to device: GPU upload")
	require.NoError(t, pinned.Free())
}
