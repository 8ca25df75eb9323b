package cuda_test

import (
	_ "embed"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/cuda"
)

//go:embed testdata/released/ring.ptx
var releasedRing []byte

// withReleasedRelay calls fn with the kernel of examples/gpuring, as the first release compiled it.
func (r *rig) withReleasedRelay(fn func(*cuda.Kernel)) {
	module, err := r.gpu.Load(releasedRing)
	require.NoError(r, err)
	defer module.Close()
	relay, err := module.Kernel("relay")
	require.NoError(r, err)
	r.meet()
	fn(relay)
	r.meet()
}

func TestReleasedPTXStillRuns(t *testing.T) {
	onGPU(t, 3, func(r *rig) {
		w, laps := r.window(1), uint64(3)
		if r.is(inProcess) {
			laps = effort[uint64](300, laps) // more than the ring holds
		}
		p, inbox := r.proxy(w)
		r.withReleasedRelay(func(relay *cuda.Kernel) {
			args := []any{p.Context(), inbox, laps}
			if r.c.Rank() == 1 { // a program's own struct has the layout that it had
				args = []any{struct {
					cuda.KernelContext
					cuda.KernelWindow
				}{p.Context(), inbox}, laps}
			}
			require.NoError(r, relay.Launch(r.stream, cuda.Shape{}, args...))
			require.NoError(r, p.Sync(r.ctx, r.stream))
			assert.EqualValues(r, 3*int(laps)-(3-r.c.Rank())%3, download(r, w.Local())[0])
		})
	}, inProcess, processes, overTCP)
}

func TestReleasedKernelsAndTodaysHearEachOther(t *testing.T) {
	onGPU(t, 2, func(r *rig) {
		early, inbox := r.proxy(r.window(1))
		outcome := upload(r, []uint64{0})
		r.withReleasedRelay(func(relay *cuda.Kernel) {
			late, _ := r.proxy(r.window(1))
			for lap, p := range []*cuda.Proxy{early, late} {
				if r.meet(); r.c.Rank() == 0 {
					require.NoError(r, relay.Launch(r.stream, cuda.Shape{}, early.Context(), inbox, uint64(1)))
				} else {
					r.launch("await", 1, p.Context(), int32(0), outcome)
					r.launch("hail", 1, p.Context(), int32(0), uint64(1), int32(1))
				}
				require.NoError(r, p.Sync(r.ctx, r.stream), "lap %d", lap)
				r.meet()
				got, err := r.d.Context(0).ReadSignal(0)
				require.NoError(r, err)
				assert.EqualValues(r, 1+r.c.Rank(), got)
				require.NoError(r, r.d.Context(0).ResetSignal(0))
			}
		})
	}, inProcess, processes)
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
