package bench

import (
	"context"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/memory"
)

// A datatype is an element type. The benchmark handles buffers as bytes, and only the calls that
// it times, which its methods bind, know the type.
type datatype interface {
	String() string
	size() int
	integer() bool
	// encode returns the memory of values once converted to the type.
	encode(values []float64) []byte
	// allocate returns n elements from memory.Make or from the heap, and a function to release them.
	allocate(n int, shared bool) (buf []byte, free func() error, err error)

	allReduce(ctx context.Context, c *comm.Comm, dst, src []byte, op collectives.Op) func() error
	broadcast(ctx context.Context, c *comm.Comm, buf []byte, root int) func() error
	allGather(ctx context.Context, c *comm.Comm, dst, src []byte) func() error
	pingPong(ctx context.Context, c *comm.Comm, dst, src []byte) func() error
}

var datatypes = []datatype{
	native[int]("int"),
	native[int8]("int8"),
	native[int16]("int16"),
	native[int32]("int32"),
	native[int64]("int64"),
	native[uint]("uint"),
	native[uint8]("uint8"),
	native[uint16]("uint16"),
	native[uint32]("uint32"),
	native[uint64]("uint64"),
	typed[collectives.Float16]{"float16", func(v float64) collectives.Float16 { return collectives.ToFloat16(float32(v)) }},
	typed[collectives.BFloat16]{"bfloat16", func(v float64) collectives.BFloat16 { return collectives.ToBFloat16(float32(v)) }},
	native[float32]("float32"),
	native[float64]("float64"),
}

// ncclTypeNames has the names in which nccl-tests differs from Go.
var ncclTypeNames = map[string]string{"half": "float16", "float": "float32", "double": "float64"}

type typed[T collectives.Number] struct {
	name    string
	convert func(float64) T
}

func native[T int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | float32 | float64](name string) datatype {
	return typed[T]{name, func(v float64) T { return T(v) }}
}

func (t typed[T]) String() string { return t.name }
func (t typed[T]) size() int      { return elem.SizeOf[T]() }
func (t typed[T]) integer() bool  { return t.convert(0.5) == t.convert(0) }

func (t typed[T]) encode(values []float64) []byte {
	s := make([]T, len(values))
	for i, v := range values {
		s[i] = t.convert(v)
	}
	return elem.Bytes(s)
}

func (typed[T]) allocate(n int, shared bool) (buf []byte, free func() error, err error) {
	if !shared {
		return elem.Bytes(make([]T, n)), func() error { return nil }, nil
	}
	s, err := memory.Make[T](n)
	return elem.Bytes(s), func() error { return memory.Free(s) }, err
}

func (typed[T]) allReduce(ctx context.Context, c *comm.Comm, dst, src []byte, op collectives.Op) func() error {
	d, s := elem.Slice[T](dst), elem.Slice[T](src)
	return func() error { return collectives.AllReduce(ctx, c, d, s, op) }
}

func (typed[T]) broadcast(ctx context.Context, c *comm.Comm, buf []byte, root int) func() error {
	b := elem.Slice[T](buf)
	return func() error { return collectives.Broadcast(ctx, c, b, root) }
}

func (typed[T]) allGather(ctx context.Context, c *comm.Comm, dst, src []byte) func() error {
	d, s := elem.Slice[T](dst), elem.Slice[T](src)
	return func() error { return collectives.AllGather(ctx, c, d, s) }
}

// pingPong is for ranks 0 and 1 only.
func (typed[T]) pingPong(ctx context.Context, c *comm.Comm, dst, src []byte) func() error {
	d, s := elem.Slice[T](dst), elem.Slice[T](src)
	if c.Rank() == 0 {
		return func() error {
			if err := comm.Send(ctx, c, s, 1, 0); err != nil {
				return err
			}
			_, err := comm.Recv(ctx, c, d, 1, 0)
			return err
		}
	}
	return func() error {
		if _, err := comm.Recv(ctx, c, d, 0, 0); err != nil {
			return err
		}
		return comm.Send(ctx, c, s, 0, 0)
	}
}
