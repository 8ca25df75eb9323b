package collectives_test

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/tutti-go/tutti/collectives"
)

// An arithmetic is the serial reference for one type, written without the library's kernels.
// W is the type in which it accumulates.
type arithmetic[T collectives.Number, W any] struct {
	ops      map[collectives.Op]func(a, b W) W
	identity map[collectives.Op]T
	widen    func(T) W
	narrow   func(W) T
	divide   func(W, int) W

	// draw returns a value. Unless it is wild, such values combine exactly in any order.
	draw func(rng *rand.Rand, op collectives.Op, wild bool) T
}

// reduce combines the inputs in the reproducible order.
func (a *arithmetic[T, W]) reduce(op collectives.Op, inputs [][]T, n int) []T {
	result := make([]T, n)
	for i := range result {
		switch {
		case len(inputs) == 0:
			result[i] = a.identity[op]
		case op == collectives.Avg:
			result[i] = a.narrow(a.divide(a.tree(a.ops[op], inputs, i), len(inputs)))
		default:
			result[i] = a.narrow(a.tree(a.ops[op], inputs, i))
		}
	}
	return result
}

func (a *arithmetic[T, W]) tree(f func(a, b W) W, inputs [][]T, i int) W {
	if len(inputs) == 1 {
		return a.widen(inputs[0][i])
	}
	split := 1 << (bits.Len(uint(len(inputs)-1)) - 1)
	return f(a.tree(f, inputs[:split], i), a.tree(f, inputs[split:], i))
}

func same[T any](v T) T { return v }

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | uint16 | ~uint32 | ~uint64 | ~uintptr
}

func integers[T integer](lowest, highest T) *arithmetic[T, T] {
	return &arithmetic[T, T]{
		ops: map[collectives.Op]func(a, b T) T{
			collectives.Sum: func(a, b T) T { return a + b }, collectives.Prod: func(a, b T) T { return a * b },
			collectives.Min: func(a, b T) T { return min(a, b) }, collectives.Max: func(a, b T) T { return max(a, b) },
			collectives.And: func(a, b T) T { return a & b }, collectives.Or: func(a, b T) T { return a | b },
			collectives.Xor: func(a, b T) T { return a ^ b },
		},
		identity: map[collectives.Op]T{collectives.Prod: 1, collectives.Min: highest, collectives.Max: lowest, collectives.And: ^T(0)},
		widen:    same[T], narrow: same[T],
		draw: func(rng *rand.Rand, _ collectives.Op, _ bool) T { return T(rng.Uint64()) },
	}
}

func drawReal(rng *rand.Rand, op collectives.Op, wild bool) float64 {
	switch {
	case op == collectives.Prod && wild:
		return 0.5 + rng.Float64()
	case op == collectives.Prod:
		return []float64{1, -1, 2, 0.5}[rng.IntN(4)]
	case wild:
		return math.Ldexp(rng.NormFloat64(), rng.IntN(20)-10)
	}
	return float64(rng.IntN(255) - 127)
}

func floats[T collectives.Number, W ~float32 | ~float64](widen func(T) W, narrow func(W) T) *arithmetic[T, W] {
	sum := func(a, b W) W { return a + b }
	return &arithmetic[T, W]{
		ops: map[collectives.Op]func(a, b W) W{
			collectives.Sum: sum, collectives.Avg: sum, collectives.Prod: func(a, b W) W { return a * b },
			collectives.Min: func(a, b W) W { return min(a, b) }, collectives.Max: func(a, b W) W { return max(a, b) },
		},
		identity: map[collectives.Op]T{
			collectives.Prod: narrow(1), collectives.Min: narrow(W(math.Inf(1))), collectives.Max: narrow(W(math.Inf(-1))),
		},
		widen: widen, narrow: narrow, divide: func(v W, n int) W { return v / W(n) },
		draw: func(rng *rand.Rand, op collectives.Op, wild bool) T { return narrow(W(drawReal(rng, op, wild))) },
	}
}

func complexes[T complex64 | complex128, W float32 | float64]() *arithmetic[T, [2]W] {
	sum := func(a, b [2]W) [2]W { return [2]W{a[0] + b[0], a[1] + b[1]} }
	return &arithmetic[T, [2]W]{
		ops: map[collectives.Op]func(a, b [2]W) [2]W{
			collectives.Sum: sum, collectives.Avg: sum,
			collectives.Prod: func(a, b [2]W) [2]W { return [2]W{a[0]*b[0] - a[1]*b[1], a[0]*b[1] + a[1]*b[0]} },
		},
		identity: map[collectives.Op]T{collectives.Prod: 1},
		widen:    func(v T) [2]W { return [2]W{W(real(complex128(v))), W(imag(complex128(v)))} },
		narrow:   func(v [2]W) T { return T(complex(float64(v[0]), float64(v[1]))) },
		divide:   func(v [2]W, n int) [2]W { return [2]W{v[0] / W(n), v[1] / W(n)} },
		draw: func(rng *rand.Rand, op collectives.Op, wild bool) T {
			wild = wild && op != collectives.Prod // how a product rounds is the kernels' own test
			return T(complex(drawReal(rng, op, wild), drawReal(rng, op, wild)))
		},
	}
}

type celsius float32

// numberTrials has the trials of the reductions for each type.
var numberTrials = [][]trial{
	reductions(integers[int](math.MinInt, math.MaxInt)),
	reductions(integers[int8](math.MinInt8, math.MaxInt8)),
	reductions(integers[int16](math.MinInt16, math.MaxInt16)),
	reductions(integers[int32](math.MinInt32, math.MaxInt32)),
	reductions(integers[int64](math.MinInt64, math.MaxInt64)),
	reductions(integers[uint](0, math.MaxUint)),
	reductions(integers[uint8](0, math.MaxUint8)),
	reductions(integers[uint16](0, math.MaxUint16)),
	reductions(integers[uint32](0, math.MaxUint32)),
	reductions(integers[uint64](0, math.MaxUint64)),
	reductions(integers[uintptr](0, math.MaxUint)),
	reductions(floats(same[float32], same[float32])),
	reductions(floats(same[float64], same[float64])),
	reductions(floats(same[celsius], same[celsius])),
	reductions(floats(collectives.Float16.Float32, collectives.ToFloat16)),
	reductions(floats(collectives.BFloat16.Float32, collectives.ToBFloat16)),
	reductions(complexes[complex64, float32]()),
	reductions(complexes[complex128, float64]()),
}
