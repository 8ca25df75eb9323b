package yardstick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/nccl"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/bench"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/onesided/device"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
	"github.com/tutti-go/tutti/memory"
)

// A contender puts an AllReduce on a stream.
type contender struct {
	name  string
	queue func(memory.Buffer[float32]) error
}

// MeasureNCCL is a collective that returns how long it takes to put an AllReduce of NCCL's on a stream: through d,
// and by a bare call. The kernel is the same, so the difference is what Tutti adds.
func MeasureNCCL(ctx context.Context, c *comm.Comm, gpu *cuda.Device, d *devcomm.Comm, rounds int) ([]bench.Yardstick, error) {
	stream, err := gpu.NewStream()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	whole, err := memory.Alloc[float32](cuda.Memory, gpu.SysDev(), 16<<10)
	if err != nil {
		return nil, err
	}
	defer whole.Free() //nolint:errcheck // It fails only for buffers that Alloc did not return.

	b, err := newBare(ctx, c, gpu, stream)
	if err != nil {
		return nil, err
	}
	defer b.Do(b.comm.Abort) //nolint:errcheck // its kernels are done

	ordered := cuda.OnStream(ctx, stream)
	contenders := []contender{
		{"Tutti", func(buf memory.Buffer[float32]) error {
			return devcomm.AllReduce(ordered, d, buf, buf, collectives.Sum)
		}},
		{"bare", b.allReduce},
	}
	var all []bench.Yardstick
	for _, size := range []int{8, 1 << 10, 64 << 10} {
		medians, err := alternate(ctx, c, stream, contenders, whole.Slice(0, size/4), rounds)
		if err != nil {
			return nil, err
		}
		for i, median := range medians {
			name := fmt.Sprintf("%s, %d B", contenders[i].name, size)
			all = append(all, bench.Yardstick{Name: name, Value: median, Unit: "us", What: "until NCCL's AllReduce is on the stream"})
		}
	}
	return all, nil
}

// burst is how many calls are timed together, with no wait for the GPU between them.
const burst = 8

// alternate lets the contenders take turns at bursts. It returns the median time of a call of each, in microseconds and
// as a mean over the ranks.
func alternate(ctx context.Context, c *comm.Comm, s *cuda.Stream, contenders []contender, b memory.Buffer[float32], rounds int) ([]float64, error) {
	times := make([][]float64, len(contenders))
	for turn := range rounds * len(contenders) {
		i := turn % len(contenders)
		// An untimed call warms the caches. Of the barriers, the first wakes ranks that have fallen asleep.
		if err := errors.Join(contenders[i].queue(b), collectives.Barrier(ctx, c), collectives.Barrier(ctx, c)); err != nil {
			return nil, err
		}
		var err error
		start := time.Now()
		for j := 0; j < burst && err == nil; j++ {
			err = contenders[i].queue(b)
		}
		times[i] = append(times[i], time.Since(start).Seconds()*1e6/burst)
		if err := errors.Join(err, s.Sync(ctx)); err != nil {
			return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
		}
	}
	medians := make([]float64, len(times))
	for i := range times {
		medians[i] = bench.Median(times[i])
	}
	return medians, collectives.AllReduce(ctx, c, medians, medians, collectives.Avg)
}

// A bare communicator is NCCL's, with nothing around it. It blocks, which is the faster sort.
type bare struct {
	device.Delegator
	comm   *libnccl.Comm
	stream uintptr
}

func newBare(ctx context.Context, c *comm.Comm, gpu *cuda.Device, s *cuda.Stream) (*bare, error) {
	library, err := libnccl.Load("")
	if err != nil {
		return nil, err
	}
	joiner, _ := device.JoinerOf(nccl.On(gpu)) // fails only for nil
	b := &bare{Delegator: joiner.(device.Delegator), stream: s.Handle()}
	return b, b.Do(func() (err error) {
		var id libnccl.ID
		if c.Rank() == 0 {
			if id, err = library.NewID(); err != nil {
				return err
			}
		}
		if err := collectives.Broadcast(ctx, c, id[:], 0); err != nil {
			return err
		}
		config := libnccl.NewConfig()
		config.Blocking = 1
		b.comm, err = library.Join(id, c.Rank(), c.Size(), config)
		return err
	})
}

func (b *bare) allReduce(buf memory.Buffer[float32]) error {
	t, _ := libnccl.TypeOf(elem.Float32)
	sum, _ := libnccl.OpOf(reduce.Sum)
	data := raw.Buffer(buf).Bytes()
	return b.Do(func() error { return b.comm.AllReduce(data, data, buf.Len(), t, sum, b.stream) })
}
