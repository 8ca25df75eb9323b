package nccl

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/internal/elem"
)

// progress says how far the GPU has come with a communicator's kernels. They are numbered from 1, and after
// each its stream writes the number to a word of pinned memory. Its methods need the context to be current,
// unless they say otherwise.
type progress struct {
	stream   driver.Stream // of the last write; the turn guards it
	launched atomic.Uint64

	// alive is only read-locked for use, since a mark may wait for room in the GPU's queue.
	alive sync.RWMutex
	word  []byte       // nil once it is freed
	last  driver.Event // the end of the last write

	mu    sync.Mutex
	whole uint64 // the kernels up to this one are known to have ended before any failure
}

func (p *progress) allocate(g *gpu.GPU) (err error) {
	if p.word, err = g.AllocPinned(8); err != nil {
		return err
	}
	p.last, err = driver.NewEvent()
	return err
}

// mark returns the number of the kernel that has just been put on a stream. The caller has the turn.
func (p *progress) mark(s driver.Stream) (kernel uint64, err error) {
	p.alive.RLock()
	defer p.alive.RUnlock()
	if p.word == nil {
		return 0, errEnded
	}
	if s != p.stream { // or the writes could overtake each other
		err = s.WaitFor(p.last)
	}
	if err := cmp.Or(err, s.WriteValue(p.word, p.launched.Load()+1), p.last.Record(s)); err != nil {
		return 0, err
	}
	p.stream = s
	return p.launched.Add(1), nil
}

// allKernels stands for the last kernel, whichever that is.
const allKernels = ^uint64(0)

// passed reports whether a kernel has ended, with or without a result. It needs no context.
func (p *progress) passed(kernel uint64) bool {
	p.alive.RLock()
	defer p.alive.RUnlock()
	return p.word == nil || elem.At[atomic.Uint64](p.word).Load() >= min(kernel, p.launched.Load())
}

// drained is passed for all kernels, but asks the driver, which alone tells of a broken context.
func (p *progress) drained() (bool, error) {
	p.alive.RLock()
	defer p.alive.RUnlock()
	if p.word == nil {
		return true, nil
	}
	return p.last.Done()
}

// confirm notes the kernels that have ended as whole, unless failure returns an error afterwards. It
// returns the last that is, and needs no context.
func (p *progress) confirm(failure func() error) uint64 {
	p.alive.RLock()
	defer p.alive.RUnlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.word != nil {
		if ended := elem.At[atomic.Uint64](p.word).Load(); failure() == nil {
			p.whole = ended
		}
	}
	return p.whole
}

// settled reports whether all kernels are whole, as by confirm.
func (p *progress) settled(failure func() error) bool { return p.confirm(failure) == p.launched.Load() }

func (p *progress) free() error {
	p.alive.Lock()
	word, last := p.word, p.last
	p.word = nil
	p.alive.Unlock()
	if last == 0 {
		return driver.FreePinned(word)
	}
	return errors.Join(last.Destroy(), driver.FreePinned(word))
}
