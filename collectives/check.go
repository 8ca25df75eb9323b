package collectives

import (
	"fmt"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/group"
)

// checkPair checks two buffers that must have the same length.
func checkPair[T any](dst, src []T) error {
	if len(dst) != len(src) {
		return unequalPair(len(dst), len(src))
	}
	size, apart := uintptr(len(src)*elem.SizeOf[T]()), elem.Address(elem.Bytes(dst))-elem.Address(elem.Bytes(src))
	if apart != 0 && min(apart, -apart) < size {
		return errOverlap
	}
	return nil
}

func unequalPair(dst, src int) error {
	return fmt.Errorf("dst has %d elements and src has %d: they must be equal", dst, src)
}

// checkBlocks checks a buffer that has a block for each rank against a rank's own buffer.
func checkBlocks[T any](c *comm.Comm, allName string, all []T, ownName string, own []T) error {
	switch {
	case c == nil:
		return group.ErrNil
	case len(all) != c.Size()*len(own):
		return fmt.Errorf("%s has %d elements, but %d ranks times the %d of %s are %d",
			allName, len(all), c.Size(), len(own), ownName, c.Size()*len(own))
	}
	return checkOverlap(elem.Bytes(all), elem.Bytes(own), elem.Bytes(all[c.Rank()*len(own):][:len(own)]))
}

// checkDivides checks that a buffer can have an equal block for each rank.
func checkDivides(c *comm.Comm, length int) error {
	if c != nil && length%c.Size() != 0 {
		return fmt.Errorf("src has %d elements, which do not divide among %d ranks", length, c.Size())
	}
	return nil
}

// checkList checks a list that must have a slice for each rank.
func checkList[S any](c *comm.Comm, name string, list []S) error {
	switch {
	case c == nil:
		return group.ErrNil
	case len(list) != c.Size():
		return fmt.Errorf("%s has %d slices, but there are %d ranks", name, len(list), c.Size())
	}
	return nil
}

func checkRoot(c *comm.Comm, root int) error {
	if root < 0 || root >= c.Size() {
		return fmt.Errorf("root %d is out of range: the communicator has ranks 0 to %d", root, c.Size()-1)
	}
	return nil
}
