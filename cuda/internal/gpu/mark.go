package gpu

import (
	"sync/atomic"
	"time"

	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/internal/elem"
)

// A Mark is a word of pinned memory that one stream writes when it gets there. That is seen a
// microsecond or two before the driver would say so.
type Mark struct {
	word []byte
	last uint64
}

// MarkSize is the pinned memory that a mark takes: a cache line, since it is polled.
const MarkSize = 64

// NewMark returns the mark in some pinned memory.
func NewMark(pinned []byte) Mark {
	clear(pinned[:MarkSize])
	return Mark{word: pinned[:8]}
}

// Soon reports whether the stream's work ends within a moment. If not, it is for the driver to wait, and
// to report any error. The context must be current.
func (m *Mark) Soon(s driver.Stream) bool {
	const moment = 50 * time.Microsecond
	if m.last++; s.WriteValue(m.word, m.last) != nil {
		return false
	}
	word := elem.At[atomic.Uint64](m.word)
	for start := time.Now(); word.Load() != m.last; {
		if time.Since(start) > moment {
			return false
		}
	}
	return true
}
