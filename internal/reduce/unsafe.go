package reduce

import "unsafe"

// view returns the count values of type T that start at p.
func view[T any](p *byte, count int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(p)), count)
}
