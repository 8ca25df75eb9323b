package bench

import (
	"context"
	"errors"
	"slices"

	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/memory"
)

// A Device is where [RunOn] measures. It stands for a GPU without package cuda, which commrun must
// not import.
type Device struct {
	Name   string // for the report
	Comm   *devcomm.Comm
	Kind   memory.Kind
	SysDev memory.SysDev

	// Wait, if not nil, is timed with each call. It is for a context that orders calls on a stream.
	Wait func(context.Context) error

	Yardsticks []Yardstick // reported with the results
}

// A Yardstick is a figure of the machine to hold results against.
type Yardstick struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
	What  string  `json:"what"`
}

// DeviceOperations returns the names of what can be measured on a device.
func DeviceOperations() []string {
	return []string{"allreduce", "reduce", "reducescatter", "broadcast", "allgather", "alltoall"}
}

func deviceOperations() []operation {
	return slices.DeleteFunc(slices.Clone(operations), func(o operation) bool {
		return !slices.Contains(DeviceOperations(), o.name)
	})
}

// A deviceBuffer is a memory.Buffer of the datatype's elements.
type deviceBuffer interface{ Free() error }

// A mirror has a buffer on a device for each of a setup's two. Trials are planned, filled and checked
// on the host, and their bytes are copied to and from the same places in the mirror.
type mirror struct {
	*Device
	host   [2][]byte
	copies [2]deviceBuffer
}

func newMirror(d *Device, s setup) (m *mirror, err error) {
	m = &mirror{Device: d, host: [2][]byte{s.dst, s.src}}
	n := len(s.dst) / s.datatype.size()
	if m.copies[0], err = s.datatype.allocateOn(d, n); err != nil {
		return nil, err
	}
	if m.copies[1], err = s.datatype.allocateOn(d, n); err != nil {
		return nil, errors.Join(err, m.copies[0].Free())
	}
	return m, nil
}

func (m *mirror) free() error { return errors.Join(m.copies[0].Free(), m.copies[1].Free()) }

func (typed[T]) allocateOn(d *Device, n int) (deviceBuffer, error) {
	return memory.Alloc[T](d.Kind, d.SysDev, n)
}

// reflection returns the place in the mirror of a part of a host buffer, or no memory for none.
func (t typed[T]) reflection(m *mirror, part []byte) memory.Buffer[T] {
	for i, whole := range m.host {
		if elem.Overlap(part, whole) {
			start := int(elem.Address(part)-elem.Address(whole)) / t.size()
			return m.copies[i].(memory.Buffer[T]).Slice(start, start+len(part)/t.size())
		}
	}
	return memory.Buffer[T]{}
}

func (t typed[T]) bindOnDevice(ctx context.Context, s setup, args trial) call {
	var (
		m, d     = s.device, s.device.Comm
		dst, src = t.reflection(m, args.dst), t.reflection(m, args.src)
		op, root = s.reduction.op, s.flags.Root
	)
	collective := map[string]func() error{
		"allreduce":     func() error { return devcomm.AllReduce(ctx, d, dst, src, op) },
		"reduce":        func() error { return devcomm.Reduce(ctx, d, dst, src, op, root) },
		"reducescatter": func() error { return devcomm.ReduceScatter(ctx, d, dst, src, op) },
		"broadcast":     func() error { return devcomm.Broadcast(ctx, d, dst, root) },
		"allgather":     func() error { return devcomm.AllGather(ctx, d, dst, src) },
		"alltoall":      func() error { return devcomm.AllToAll(ctx, d, dst, src) },
	}[s.operation.name]
	return call{
		load: func() (err error) {
			for _, in := range args.inputs {
				err = errors.Join(err, memory.Copy(ctx, t.reflection(m, in.buf), memory.Of(elem.Slice[T](in.buf))))
			}
			return err
		},
		run: func() error {
			if err := collective(); err != nil || m.Wait == nil {
				return err
			}
			return m.Wait(ctx)
		},
		collect: func() error { return memory.Copy(ctx, memory.Of(elem.Slice[T](args.dst)), dst) },
	}
}
