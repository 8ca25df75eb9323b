//go:build !linux || tutti_portable

package segment

import (
	"fmt"
	"os"

	"github.com/tutti-go/tutti/internal/elem"
)

// heap is Go's.
type heap struct{}

// Discard does nothing: the garbage collector takes the memory back.
func Discard([]byte) {}

func (heap) alloc(size int) (segment, error) {
	const most = 1 << 40 // make panics somewhere beyond this
	if int64(size) > most {
		return segment{}, fmt.Errorf("%d bytes are more than the machine has", size)
	}
	return segment{memory: elem.Aligned(size, os.Getpagesize())}, nil
}

func (heap) commit(segment, int) error { return nil }
func (heap) free(segment) error        { return nil }
