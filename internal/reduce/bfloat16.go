package reduce

import "math"

// BFloat16FromFloat32 returns the bits of the bfloat16 nearest to f, ties to even. NaN stays NaN.
func BFloat16FromFloat32(f float32) uint16 {
	const (
		sign     = 1 << 31
		infinity = 0x7f800000
		quiet    = 0x00400000
	)
	b := math.Float32bits(f)
	if b&^sign > infinity {
		// Rounding could carry into the sign, and truncating could leave an infinity.
		return uint16((b | quiet) >> 16)
	}
	return uint16((b + 0x7fff + b>>16&1) >> 16)
}

// BFloat16ToFloat32 returns the value of the bfloat16 with the given bits, which is always exact.
func BFloat16ToFloat32(bits uint16) float32 {
	return math.Float32frombits(uint32(bits) << 16)
}
