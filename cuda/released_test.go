package cuda_test

import (
	"context"
	_ "embed"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/cuda"
)

// The kernel of examples/gpuring, as earlier headers compiled it.
var (
	//go:embed testdata/released/ring.ptx
	firstRing []byte

	//go:embed testdata/released/second/ring.ptx
	secondRing []byte
)

func forEachRelease(t *testing.T, fn func(t *testing.T, ptx []byte)) {
	t.Run("first", func(t *testing.T) { fn(t, firstRing) })
	t.Run("second", func(t *testing.T) { fn(t, secondRing) })
}

// relay loads the kernel of a ring, until the module is closed.
func (r *rig) relay(ptx []byte) (*cuda.Kernel, *cuda.Module) {
	module, err := r.gpu.Load(ptx)
	require.NoError(r, err)
	kernel, err := module.Kernel("relay")
	require.NoError(r, err)
	return kernel, module
}

func TestReleasedPTXStillRuns(t *testing.T) {
	forEachRelease(t, func(t *testing.T, ptx []byte) {
		onGPU(t, 3, func(r *rig) {
			w, laps := r.window(1), uint64(3)
			if r.is(inProcess) {
				laps = effort[uint64](300, laps) // more than the ring holds
			}
			p, inbox := r.proxy(w)
			relay, module := r.relay(ptx)
			defer module.Close()
			args := []any{p.Context(), inbox, laps}
			if r.c.Rank() == 1 { // a program's own struct has the layout that it had
				args = []any{struct {
					cuda.KernelContext
					cuda.KernelWindow
				}{p.Context(), inbox}, laps}
			}
			r.meet()
			require.NoError(r, relay.Launch(r.stream, cuda.Shape{}, args...))
			require.NoError(r, p.Sync(r.ctx, r.stream))
			assert.EqualValues(r, 3*int(laps)-(3-r.c.Rank())%3, download(r, w.Local())[0])
			r.meet()
		}, inProcess, processes, overTCP)
	})
}

func TestReleasedKernelsAndTodaysHearEachOther(t *testing.T) {
	forEachRelease(t, func(t *testing.T, ptx []byte) {
		onGPU(t, 2, func(r *rig) {
			p, inbox := r.proxy(r.window(1))
			g, outcome := r.d.Context(0), upload(r, []uint64{0})
			hail := func() {
				r.launch("hail", 1, p.Context(), int32(0), uint64(1), int32(1))
				require.NoError(r, p.Sync(r.ctx, r.stream))
			}
			if r.meet(); r.c.Rank() == 0 {
				hail() // before anybody has loaded the older kernel
				require.NoError(r, g.ResetSignal(0))
				r.meet()
				r.launch("await", 1, p.Context(), int32(0), outcome)
				require.NoError(r, p.Sync(r.ctx, r.stream))
				assert.EqualValues(r, 2, download(r, outcome)[0])
				r.meet()
				r.meet()
				hail()
				r.meet()
				return
			}

			require.NoError(r, g.WaitSignal(r.ctx, 0, 1))
			relay, module := r.relay(ptx) // which the other process never loads
			defer module.Close()
			r.meet()
			require.NoError(r, relay.Launch(r.stream, cuda.Shape{}, p.Context(), inbox, uint64(1)))
			require.NoError(r, p.Sync(r.ctx, r.stream))
			r.meet()

			// It sees a reset at once, and then a signal that comes while it waits.
			require.NoError(r, g.ResetSignal(0))
			require.NoError(r, relay.Launch(r.stream, cuda.Shape{}, p.Context(), inbox, uint64(1)))
			brief, cancel := context.WithTimeout(r.ctx, 5*time.Millisecond)
			defer cancel()
			assert.ErrorIs(r, r.stream.Sync(brief), context.DeadlineExceeded)
			r.meet()
			require.NoError(r, p.Sync(r.ctx, r.stream))
			r.meet()
		}, inProcess, processes)
	})
}

func TestLaunchTakesAnyArgumentsWithTheRightBytes(t *testing.T) {
	onGPU(t, 1, func(r *rig) {
		buf := upload(r, []float32{0})
		for i, c := range []struct {
			kernel string
			args   []any
		}{
			{"fill", []any{buf, 1, int8(0), math.Float32bits(1), 0}},
			{"fill", []any{buf, 1, int32(0), float32(2), 0}},
			{"fill", []any{buf, 1, [2]float32{0, 3}, 0}},
			{"last", []any{buf, uint64(0), [4]float32{3: 4}}},
			{"last", []any{buf, uint64(0), 0, float32(0), float32(5)}},
		} {
			r.launch(c.kernel, 1, c.args...)
			require.NoError(r, r.stream.Sync(r.ctx))
			assert.EqualValues(r, i+1, download(r, buf)[0])
		}
	}, inProcess)
}
