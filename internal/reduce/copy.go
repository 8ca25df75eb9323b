package reduce

// Copy is like the built-in copy, but uses ordinary stores whatever the size. The built-in changes to
// REP MOVSB or non-temporal stores as the size grows, which slows a core that is about to read the
// result. dst and src must not overlap.
func Copy(dst, src []byte) { active.copyBytes(dst, src, false) }

// Stream is like [Copy], but bypasses the cache where the CPU can.
func Stream(dst, src []byte) { active.streamBytes(dst, src) }

func (s *set) copyBytes(dst, src []byte, stream bool) {
	size := min(len(dst), len(src))
	for off := 0; off < size; off += maxRun {
		s.copy(&dst[off], nil, &src[off], 0, min(maxRun, size-off), stream)
	}
}

func (s *set) streamBytes(dst, src []byte) {
	head := min(toCacheLine(dst), len(dst), len(src))
	s.copyBytes(dst[:head], src, false)
	s.copyBytes(dst[head:], src[head:], true)
	s.fence()
}
