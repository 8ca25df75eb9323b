package collectives

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/schedule"
)

var errOverlap = errors.New("dst and src overlap: to work in place they must be the same slice, or one must be this rank's own block of the other")

// checkOverlap allows b to overlap a only by being exactly inPlace.
func checkOverlap(a, b, inPlace []byte) error {
	if elem.Overlap(a, b) && !elem.Same(b, inPlace) {
		return errOverlap
	}
	return nil
}

// checkAgainst allows dst to overlap the sources only by being exactly the one of a rank.
func checkAgainst[T any](dst []T, src [][]T, rank int) error {
	for i, s := range src {
		if b := elem.Bytes(s); elem.Overlap(elem.Bytes(dst), b) && (i != rank || !elem.Same(elem.Bytes(dst), b)) {
			return errOverlap
		}
	}
	return nil
}

// A span is where one slice of a list lies.
type span struct {
	lo, hi uintptr
	index  int
}

// appendSpans appends those of the slices that are not empty, and sorts all by address.
func appendSpans[S ~[]T, T any](spans []span, list []S) []span {
	for i, s := range list {
		if b := elem.Bytes(s); len(b) > 0 {
			spans = append(spans, span{elem.Address(b), elem.Address(b) + uintptr(len(b)), i})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.lo, b.lo), a.index-b.index) })
	return spans
}

// checkSpans checks that no two of a list's sorted spans overlap.
func checkSpans(spans []span, name string) error {
	for i := 1; i < len(spans); i++ {
		if a, b := spans[i-1], spans[i]; b.lo < a.hi {
			return fmt.Errorf("%s[%d] and %[1]s[%[3]d] overlap", name, min(a.index, b.index), max(a.index, b.index))
		}
	}
	return nil
}

// spanLists serves checks that come before a call has its turn, and so its worker.
var spanLists = sync.Pool{New: func() any { return new([]span) }}

func checkApart[S ~[]T, T any](bufs []S) error {
	spans := spanLists.Get().(*[]span)
	defer spanLists.Put(spans)
	*spans = appendSpans((*spans)[:0], bufs)
	return checkSpans(*spans, "bufs")
}

// checkFilled checks that the blocks of Out are apart from each other and from those of In, except
// that two blocks of one rank may start together.
func (w *worker) checkFilled() error {
	w.spans = appendSpans(w.spans[:0], w.blocks[schedule.Out])
	if err := checkSpans(w.spans, "dst"); err != nil {
		return fmt.Errorf("once filled, %w", err)
	}
	for rank, src := range w.blocks[schedule.In] {
		lo := elem.Address(src)
		hi := lo + uintptr(len(src))
		i, _ := slices.BinarySearchFunc(w.spans, lo+1, func(s span, end uintptr) int { return cmp.Compare(s.hi, end) })
		for ; lo < hi && i < len(w.spans) && w.spans[i].lo < hi; i++ {
			if dst := w.spans[i]; dst.index != rank || dst.lo != lo {
				return fmt.Errorf("once filled, %w", errOverlap)
			}
		}
	}
	return nil
}
