package reduce

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/tutti-go/tutti/internal/elem"
)

// expected computes the reduction of two ranks with plain Go expressions.
var expected = map[elem.Type]func(op Op, a, b []byte) []byte{
	elem.Int: each(onIntegers[int]), elem.Uint: each(onIntegers[uint]), elem.Uintptr: each(onIntegers[uintptr]),
	elem.Int8: each(onIntegers[int8]), elem.Uint8: each(onIntegers[uint8]),
	elem.Int16: each(onIntegers[int16]), elem.Uint16: each(onIntegers[uint16]),
	elem.Int32: each(onIntegers[int32]), elem.Uint32: each(onIntegers[uint32]),
	elem.Int64: each(onIntegers[int64]), elem.Uint64: each(onIntegers[uint64]),
	elem.Float32: each(onFloats[float32]), elem.Float64: each(onFloats[float64]),
	elem.Float16: each(func(op Op, a, b float16.Float16) float16.Float16 {
		return float16.Fromfloat32(onFloats(op, a.Float32(), b.Float32()))
	}),
	elem.BFloat16: each(func(op Op, a, b uint16) uint16 {
		return BFloat16FromFloat32(onFloats(op, BFloat16ToFloat32(a), BFloat16ToFloat32(b)))
	}),
	elem.Complex64: each(func(op Op, a, b complex64) complex64 {
		if op == Prod {
			return a * b
		}
		return complex(onFloats(op, real(a), real(b)), onFloats(op, imag(a), imag(b)))
	}),
	elem.Complex128: each(func(op Op, a, b complex128) complex128 {
		if op == Prod {
			return a * b
		}
		return complex(onFloats(op, real(a), real(b)), onFloats(op, imag(a), imag(b)))
	}),
}

func each[T any](f func(op Op, a, b T) T) func(Op, []byte, []byte) []byte {
	return func(op Op, a, b []byte) []byte {
		as, bs := elem.Slice[T](a), elem.Slice[T](b)
		out := make([]T, len(as))
		for i := range out {
			out[i] = f(op, as[i], bs[i])
		}
		return elem.Bytes(out)
	}
}

func onIntegers[T int | int8 | int16 | int32 | int64 | uint | uintptr | natural](op Op, a, b T) T {
	return [...]T{Sum: a + b, Prod: a * b, Min: min(a, b), Max: max(a, b), And: a & b, Or: a | b, Xor: a ^ b}[op]
}

func onFloats[T float](op Op, a, b T) T {
	return [...]T{Sum: a + b, Prod: a * b, Min: min(a, b), Max: max(a, b), Avg: (a + b) / 2}[op]
}

// extremes returns the values of typ at which arithmetic goes wrong.
func extremes(typ elem.Type) []byte {
	if isInteger(typ) {
		var b []byte
		for _, op := range []Op{Sum, Prod, Min, Max} {
			b = append(b, identity(signed[typ.Size()], op)...)
			b = append(b, identity(unsigned[typ.Size()], op)...)
		}
		return b
	}
	var values []float64
	for _, v := range []float64{
		0, 1, math.Inf(1), math.NaN(),
		0x1p-24, 0x1p-133, math.SmallestNonzeroFloat32, math.SmallestNonzeroFloat64,
		65504, 0x1.fep127, math.MaxFloat32, math.MaxFloat64,
	} {
		values = append(values, v, -v)
	}
	return encode(typ, values...)
}

// operands returns every pair of extremes, then random bits, then random values.
func operands(typ elem.Type) (a, b []byte) {
	r, edges, size := seeded(), extremes(typ), typ.Size()
	for i := 0; i < len(edges); i += size {
		a = append(a, bytes.Repeat(edges[i:i+size], len(edges)/size)...)
		b = append(b, edges...)
	}
	pad := func(x []byte) []byte {
		return clone(append(append(x, randomBits(r, 500*size)...), randomValues(r, typ, 101)...))
	}
	return pad(a), pad(b)
}

// fusesProducts reports whether this build's own complex product uses a fused multiply-add.
func fusesProducts() bool {
	const x = 1 + 0x1p-30
	z := elem.Slice[complex128](encode(elem.Complex128, x, x, x, -x))
	return real(z[0]*z[0]) != 0 || imag(z[0]*z[1]) != 0
}

func TestResultsAreThoseOfGo(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *set) {
		var tree Tree
		for _, p := range allPairings() {
			if p == (pairing{elem.Complex128, Prod}) && fusesProducts() {
				continue
			}
			k := s.kernel(p.typ, p.op)
			a, b := operands(p.typ)
			want := expected[p.typ](p.op, a, b)
			require.NoError(t, difference(p.typ, want, reduced(k, a, b)), "%v", p)

			// One element at a time reaches the code for the end of a slice.
			got := buffer(len(a))
			for i := 0; i < len(a); i += k.Size {
				tree.Reduce(k, [][]byte{got[i:][:k.Size]}, [][]byte{a[i:][:k.Size], b[i:][:k.Size]}, 2, false)
			}
			require.NoError(t, difference(p.typ, want, got), "%v, singly", p)
		}
	})
}

func TestComplexProductsAreNeverFused(t *testing.T) {
	k, err := For(elem.Complex128, Prod)
	require.NoError(t, err)
	// Each product loses 2^-60 to rounding, which a fused multiply-add would keep.
	const x = 1 + 0x1p-30
	a, b := encode(elem.Complex128, x, x, x, x), encode(elem.Complex128, x, x, x, -x)
	assert.Equal(t, []complex128{(2 + 0x1p-28) * 1i, 2 + 0x1p-28}, elem.Slice[complex128](reduced(k, a, b)))
}

func TestIntegersWrapAndKeepTheirSign(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *set) {
		assert.Equal(t, bytesOf[int16](math.MinInt16),
			reduced(s.kernel(elem.Int16, Sum), bytesOf[int16](math.MaxInt16), bytesOf[int16](1)))
		top, one := bytesOf[uint64](1<<63), bytesOf[uint64](1)
		assert.Equal(t, one, reduced(s.kernel(elem.Uint64, Min), top, one))
		assert.Equal(t, top, reduced(s.kernel(elem.Int64, Min), top, one))
	})
}

func TestOneRanksNaNOrZeroDecides(t *testing.T) {
	const ranks, count = 5, 139
	nan, minusZero := math.NaN(), math.Copysign(0, -1)
	forEachSet(t, func(t *testing.T, s *set) {
		for _, typ := range []elem.Type{elem.Float16, elem.BFloat16, elem.Float32, elem.Float64} {
			for _, c := range []struct {
				op          Op
				one, others float64
			}{{Sum, nan, 1}, {Prod, nan, 0}, {Avg, nan, 1}, {Min, nan, -1}, {Max, nan, 1}, {Min, minusZero, 0}, {Max, 0, minusZero}} {
				one := clone(bytes.Repeat(encode(typ, c.one), count))
				other := clone(bytes.Repeat(encode(typ, c.others), count))
				for rank := range ranks {
					srcs := [][]byte{other, other, other, other, other}
					srcs[rank] = one
					assert.NoError(t, difference(typ, one, reduced(s.kernel(typ, c.op), srcs...)),
						"%v of %v with %v at rank %d", c.op, typ, c.one, rank)
				}
			}
		}
	})
}

func TestAvgIsATrueDivision(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *set) {
		for _, ranks := range []int{-1, 0, 1, 3, 7, 1000} {
			divisor := max(ranks, 1)
			for typ, divided := range map[elem.Type]func(Op, []byte, []byte) []byte{
				elem.Float32: each(func(_ Op, a, _ float32) float32 { return a / float32(divisor) }),
				elem.Float64: each(func(_ Op, a, _ float64) float64 { return a / float64(divisor) }),
			} {
				sums, _ := operands(typ)
				want := divided(Avg, sums, sums)
				s.kernel(typ, Avg).Finish(sums, sums, ranks)
				assert.NoError(t, difference(typ, want, sums), "%v over %d ranks", typ, ranks)
			}
		}
	})
}

func TestIdentityChangesNothing(t *testing.T) {
	for _, p := range allPairings() {
		k, err := For(p.typ, p.op)
		require.NoError(t, err)
		values := randomValues(seeded(), p.typ, 37)
		if p.op.compares() {
			values = clone(append(values, extremes(p.typ)...))
		}
		got := randomBits(seeded(), len(values))
		k.Identity(got)
		new(Tree).Reduce(k, [][]byte{got}, [][]byte{got, values}, 1, false)
		assert.NoError(t, difference(p.typ, values, got), "%v", p)
	}
}
