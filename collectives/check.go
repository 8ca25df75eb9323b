package collectives

import (
	"errors"
	"fmt"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/elem"
)

// checkPair checks two buffers that must have the same length.
func checkPair[T any](dst, src []T) error {
	if len(dst) != len(src) {
		return fmt.Errorf("dst has %d elements and src has %d: they must be equal", len(dst), len(src))
	}
	return checkOverlap(elem.Bytes(dst), elem.Bytes(src), elem.Bytes(dst))
}

// checkBlocks checks a buffer that has a block for each rank against a rank's own buffer.
func checkBlocks[T any](c *comm.Comm, allName string, all []T, ownName string, own []T) error {
	if c == nil {
		return nil // taking the turn says so
	}
	if len(all) != c.Size()*len(own) {
		return fmt.Errorf("%s has %d elements, but %d ranks times the %d of %s are %d",
			allName, len(all), c.Size(), len(own), ownName, c.Size()*len(own))
	}
	return checkOverlap(elem.Bytes(all), elem.Bytes(own), elem.Bytes(all[c.Rank()*len(own):][:len(own)]))
}

var errOverlap = errors.New("dst and src overlap, and not in the one way that works in place")

// checkOverlap allows b to overlap a only by being exactly inPlace.
func checkOverlap(a, b, inPlace []byte) error {
	if elem.Overlap(a, b) && !elem.Same(b, inPlace) {
		return errOverlap
	}
	return nil
}

func checkRoot(c *comm.Comm, root int) error {
	if root < 0 || root >= c.Size() {
		return fmt.Errorf("root %d is out of range: the communicator has ranks 0 to %d", root, c.Size()-1)
	}
	return nil
}
