package transport

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/segment"
	"github.com/tutti-go/tutti/transport/internal/key"
)

// A Registry holds the memory that a rank's peers may put to and get from. The zero value is ready
// for use, by any number of goroutines.
type Registry struct {
	mu    sync.Mutex
	slots []*slot
	free  []*slot
}

// A slot holds one region after another, each under a new generation.
type slot struct {
	// state is the generation in its high half, odd while a region is registered, and the number
	// of holders in its low half.
	state    atomic.Uint64
	index    uint32
	memory   []byte
	device   Device // that has the memory, if any
	guard    []byte // see [Registry.Publish]
	registry *Registry

	borrowers []Borrower // guarded by the registry's lock
}

const generation = 1 << 32

// A Region is registered memory. The zero Region is none.
type Region struct {
	slot *slot
	id   uint64 // the generation, then the slot's index
}

// Register lets peers reach b until the region is released.
func (r *Registry) Register(b []byte) Region { return r.register(b, nil, nil) }

func (r *Registry) register(b, guard []byte, on Device) Region {
	r.mu.Lock()
	defer r.mu.Unlock()
	var s *slot
	if n := len(r.free); n > 0 {
		s, r.free = r.free[n-1], r.free[:n-1]
	} else {
		s = &slot{index: uint32(len(r.slots)), registry: r}
		r.slots = append(r.slots, s)
	}
	s.memory, s.guard, s.device = b, guard, on
	return Region{slot: s, id: s.state.Add(generation) | uint64(s.index)}
}

// Publish is like [Registry.Register] for a region that lasts. Processes that map it can tell when it
// has been released, from a page of its own that then turns to zeros. on is the device that has b, or nil.
func (r *Registry) Publish(b []byte, on Device) (Region, error) {
	if _, _, shared := segment.Find(b); !shared && on == nil {
		return r.Register(b), nil
	}
	guard, err := segment.AllocOn(segment.AnyNode, 8)
	if err != nil {
		return Region{}, err
	}
	elem.At[atomic.Uint64](guard).Store(1)
	return r.register(b, guard, on), nil
}

// Find returns the region that an identifier from a key names, which may have been released.
func (r *Registry) Find(id uint64) Region {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index := uint64(uint32(id)); index < uint64(len(r.slots)) && id&generation != 0 {
		return Region{slot: r.slots[index], id: id}
	}
	return Region{}
}

// AppendKey appends to b the key that Tutti's own transports use. The region must still be registered.
func (r Region) AppendKey(b []byte) []byte {
	k := key.Key{ID: r.id, Size: len(r.slot.memory)}
	if r.slot.device != nil {
		k.Ticket = r.slot.device.Export(nil, r.slot.memory)
	} else {
		k.Place, k.Start, _ = segment.Find(r.slot.memory)
	}
	if r.slot.guard != nil {
		k.Guard, _, _ = segment.Find(r.slot.guard)
	}
	return k.Append(b)
}

// Hold returns the region's memory and keeps it registered until [Region.Drop], or returns false if
// it has been released. A holder must not wait for anything.
func (r Region) Hold() ([]byte, bool) {
	for r.slot != nil {
		state := r.slot.state.Load()
		if state/generation != r.id/generation {
			break
		}
		if r.slot.state.CompareAndSwap(state, state+1) {
			return r.slot.memory, true
		}
	}
	return nil, false
}

// A Borrower goes on using a region's memory without holding it, as a network adapter does.
type Borrower interface {
	// Reclaim is called by [Region.Release], on any goroutine. Once it returns, nothing that the
	// borrower has started or allowed may write to the memory.
	Reclaim(Region)
}

// Lend has the release of a region that is held call b, once however often it was lent.
func (r Region) Lend(b Borrower) {
	s := r.slot
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if !slices.Contains(s.borrowers, b) {
		s.borrowers = append(s.borrowers, b)
	}
}

// Shared reports whether a region that is held was published, and is host memory that can be mapped again.
func (r Region) Shared() bool { return r.slot.guard != nil && r.slot.device == nil }

// Device returns the device that has the memory of a region that is held, or nil.
func (r Region) Device() Device { return r.slot.device }

// Drop undoes a successful [Region.Hold].
func (r Region) Drop() { r.slot.state.Add(^uint64(0)) }

// Release ends the registration. When the first call returns, nothing in this process touches the
// memory through the region any more. Releasing it again, or the zero Region, does nothing.
func (r Region) Release() {
	s := r.slot
	if s == nil {
		return
	}
	for released := false; !released; {
		state := s.state.Load()
		if state/generation != r.id/generation {
			return
		}
		released = s.state.CompareAndSwap(state, state+generation)
	}
	for s.state.Load()%generation != 0 {
		runtime.Gosched()
	}
	for _, b := range s.borrowers { // only a holder adds one
		b.Reclaim(r)
	}
	if s.guard != nil {
		elem.At[atomic.Uint64](s.guard).Store(0)
		_ = segment.Free(s.guard) // cannot fail for a live segment
	}
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	clear(s.borrowers)
	s.memory, s.guard, s.device, s.borrowers = nil, nil, nil, s.borrowers[:0]
	s.registry.free = append(s.registry.free, s)
}
