package reduce

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/internal/elem"
)

// halves describes the half types as IEEE 754 does.
var halves = []struct {
	typ            elem.Type
	fraction, bias int
	infinity       uint16
}{
	{elem.Float16, 10, 15, 0x7c00},
	{elem.BFloat16, 7, 127, 0x7f80},
}

// magnitude returns the value of an unsigned half, reading infinity as the next power of two.
func magnitude(bits uint16, fraction, bias int) float64 {
	exponent, mantissa := int(bits>>fraction), int(bits)&(1<<fraction-1)
	if exponent > 0 {
		mantissa |= 1 << fraction
	}
	return math.Ldexp(float64(mantissa), max(exponent, 1)-bias-fraction)
}

func TestEveryHalfWidensExactly(t *testing.T) {
	for _, h := range halves {
		all, want := make([]uint16, 1<<16), make([]float32, 1<<16)
		for bits := range uint16(1 << 15) {
			v := float32(math.NaN())
			if bits < h.infinity {
				v = float32(magnitude(bits, h.fraction, h.bias))
			} else if bits == h.infinity {
				v = float32(math.Inf(1))
			}
			all[bits], want[bits] = bits, v
			all[bits|0x8000], want[bits|0x8000] = bits|0x8000, -v
		}
		for _, s := range supported() {
			k, wide, back := s.kernel(h.typ, Sum), buffer(4<<16), buffer(2<<16)
			k.Widen(wide, elem.Bytes(all))
			k.Finish(back, wide, 1)
			assert.NoError(t, difference(elem.Float32, elem.Bytes(want), wide), "%s widens %v", s.name, h.typ)
			assert.NoError(t, difference(h.typ, elem.Bytes(all), back), "%s narrows %v", s.name, h.typ)
		}
	}
}

func TestNarrowingRoundsToNearestEven(t *testing.T) {
	for _, h := range halves {
		var wide []uint32
		var want []uint16
		for low := range h.infinity {
			tie := math.Float32bits(float32((magnitude(low, h.fraction, h.bias) + magnitude(low+1, h.fraction, h.bias)) / 2))
			sign := low & 2 << 14
			tie |= uint32(sign) << 16
			wide = append(wide, tie-1, tie, tie+1)
			want = append(want, sign|low, sign|(low+low&1), sign|(low+1))
		}
		// These NaNs become an infinity if truncated, or a zero if rounded.
		wide = append(slices.Repeat([]uint32{0x7f800001, 0xff800001, 0x7fffffff, 0xffffffff}, 4), wide...)
		want = append(slices.Repeat([]uint16{0x7fff}, 16), want...)

		for _, s := range supported() {
			got := buffer(2 * len(want))
			s.kernel(h.typ, Sum).Finish(got, elem.Bytes(wide), 1)
			assert.NoError(t, difference(h.typ, elem.Bytes(want), got), "%s narrows %v", s.name, h.typ)
		}
	}
}

func TestHalvesAccumulateInFloat32(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *set) {
		srcs := slices.Repeat([][]byte{encode(elem.BFloat16, 1)}, 8)
		srcs[0] = encode(elem.BFloat16, 256)
		require.Equal(t, encode(elem.BFloat16, 264), reduced(s.kernel(elem.BFloat16, Sum), srcs...))

		large := encode(elem.Float16, 60000)
		for ranks := 1; ranks <= 9; ranks++ {
			require.Equal(t, large, reduced(s.kernel(elem.Float16, Avg), slices.Repeat([][]byte{large}, ranks)...))
		}
	})
}
