package bench

import (
	"context"
	"errors"
	"slices"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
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
	Input  memory.Kind // of the memory from which the inputs are rewritten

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

// A mirror has a buffer on a device for each of a setup's two. Trials are planned and checked on the
// host, and stand for the same places in the mirror.
type mirror struct {
	*Device
	host   [2][]byte
	copies [2]deviceBuffer
	inputs []deviceBuffer // of the latest trial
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

func (m *mirror) free() error {
	return errors.Join(m.freeInputs(), m.copies[0].Free(), m.copies[1].Free())
}

func (m *mirror) freeInputs() (err error) {
	for _, b := range m.inputs {
		err = errors.Join(err, b.Free())
	}
	m.inputs = nil
	return err
}

// loader returns what rewrites a trial's inputs in the mirror. As in the peers' benchmark, each is
// written out once, a period longer than it is, and every call copies from its own phase of that.
func (t typed[T]) loader(ctx context.Context, c *comm.Comm, m *mirror, inputs []region) func(call int) error {
	sources, failure := make([]memory.Buffer[T], len(inputs)), m.freeInputs()
	for i := 0; i < len(inputs) && failure == nil; i++ {
		long := make([]T, len(inputs[i].buf)/t.size()+period)
		inputs[i].pattern.fill(elem.Bytes(long), 0)
		if sources[i], failure = memory.Alloc[T](m.Input, m.SysDev, len(long)); failure == nil {
			m.inputs, failure = append(m.inputs, sources[i]), memory.Copy(ctx, sources[i], memory.Of(long))
		}
	}
	return func(call int) error {
		err := failure
		for i := 0; i < len(inputs) && err == nil; i++ {
			dst := t.reflection(m, inputs[i].buf)
			err = memory.Copy(ctx, dst, sources[i].Slice(call%period, call%period+dst.Len()))
		}
		if err != nil {
			return err
		}
		// Uploads end milliseconds apart. A rank that has slept must be awake by the barrier before the
		// call, or that call is charged for its waking. The peers' barrier never sleeps.
		return collectives.Barrier(ctx, c)
	}
}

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

func (t typed[T]) bindOnDevice(ctx context.Context, c *comm.Comm, s setup, args trial) call {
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
		load: t.loader(ctx, c, m, args.inputs),
		run: func() error {
			if err := collective(); err != nil || m.Wait == nil {
				return err
			}
			return m.Wait(ctx)
		},
		collect: func() error { return memory.Copy(ctx, memory.Of(elem.Slice[T](args.dst)), dst) },
	}
}
