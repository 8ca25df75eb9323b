package gpu

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/mem/raw"
)

// A Ticket lets any GPU of the host reach some memory of one: it is a CUDA IPC handle, with the address
// for ranks of the same process. The zero Ticket is for no memory.
//
// Getting a handle and mapping one are slow, so both sides cache them. A handle covers a whole allocation,
// whose address may be used again once it is freed. So the caches go by its ID, which never is.
type Ticket struct {
	Process    uint64
	Ordinal    int64 // of the GPU, in that process
	ID         uint64
	Base, Size uintptr // of the allocation, in that process
	Offset     uintptr
	Handle     driver.Handle
}

// HasHandle reports whether other processes can open the ticket. Memory that is mapped in parts has no handle.
func (t *Ticket) HasHandle() bool { return t.Handle != driver.Handle{} }

// IsForeign reports whether the ticket is another process's.
func (t *Ticket) IsForeign() bool { return t.Process != process }

// process tells this process from others, as a process id does not between containers.
var process = rand.Uint64() | 1

// maxExports bounds the allocations of a GPU that have tickets, and so those of it that a peer keeps mapped
// while nothing uses them.
const maxExports = 1024

type ipc struct {
	// These are held to map, which is slow, and to unmap, which waits for the GPU. mu never is, since the engine's
	// lock is held to take it.
	importing, sweeping sync.Mutex

	reached sync.Map // has the ordinals of this process's other GPUs to which access is enabled

	mu       sync.Mutex
	exported map[uint64]*export     // by ID
	owned    map[*raw.Block]*export // those that Tutti has allocated: a live block saves a call of the driver
	uses     uint64                 // counts tickets
	logs     []*FreeLog
	imported map[allocationID]*Mapping
	stale    []*Mapping // that nothing uses or wants, and that have yet to be unmapped
}

// An export is an allocation that has had a ticket.
type export struct {
	Ticket
	owner   *raw.Block // if it is known
	lastUse uint64
}

type allocationID struct{ process, id uint64 }

// A Mapping is another process's allocation. The nil Mapping is one of this process.
type Mapping struct {
	gpu  *GPU
	of   allocationID
	base uintptr

	// Guarded by the GPU's ipc.mu.
	users    int
	unwanted bool // it goes with its last user
}

// Ticket returns the ticket for some of the GPU's memory. The block that holds it may be nil.
func (g *GPU) Ticket(block *raw.Block, memory []byte) (Ticket, error) {
	if len(memory) == 0 {
		return Ticket{}, nil
	}
	c := &g.ipc
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.owned[block]
	if e == nil {
		a, err := driver.Find(elem.Address(memory))
		if err != nil || !a.OnDevice() {
			return Ticket{}, errors.Join(err, errors.New("the GPU's memory is gone"))
		}
		if e = c.exported[a.ID]; e == nil {
			e = g.export(a)
		}
		if block != nil && block.Release != nil {
			e.owner = block
			c.owned[block] = e
		}
	}
	c.uses++
	e.lastUse = c.uses
	t := e.Ticket
	t.Offset = elem.Address(memory) - t.Base
	return t, nil
}

// export remembers an allocation. The mutex must be held.
//
// Another library does not say when it frees memory. So before a new ticket makes peers map more, the
// old ones are looked at.
func (g *GPU) export(a driver.Allocation) *export {
	c := &g.ipc
	var oldest *export
	for _, e := range c.exported {
		if e.owner == nil && e.isGone() {
			c.drop(e)
		} else if oldest == nil || e.lastUse < oldest.lastUse {
			oldest = e
		}
	}
	if len(c.exported) >= maxExports {
		c.drop(oldest)
	}
	e := &export{Ticket: Ticket{Process: process, Ordinal: int64(g.Ordinal), ID: a.ID, Base: a.Base, Size: a.Size}}
	// Without a handle, the ticket still serves this process.
	e.Handle, _ = Get(g, func() (driver.Handle, error) { return driver.Export(a.Base) })
	c.exported[a.ID] = e
	return e
}

func (e *export) isGone() bool {
	now, err := driver.Find(e.Base)
	return err != nil || now.ID != e.ID
}

// OpenIPC returns the size bytes that a ticket names, as this GPU's kernels reach them until the
// mapping is released. Memory of this process is reached by its own address, since the driver refuses
// to import that. Before it maps more it sweeps, and so may wait for the GPU.
func (g *GPU) OpenIPC(t *Ticket, size int) ([]byte, *Mapping, error) {
	if size > 0 && t.IsForeign() && !g.ipc.has(t) {
		g.Sweep()
	}
	return g.openIPC(t, size)
}

func (c *ipc) has(t *Ticket) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.imported[allocationID{t.Process, t.ID}] != nil
}

func (g *GPU) openIPC(t *Ticket, size int) ([]byte, *Mapping, error) {
	switch {
	case size == 0:
		return nil, nil, nil
	case t.Offset > t.Size || uintptr(size) > t.Size-t.Offset:
		return nil, nil, fmt.Errorf("%d bytes at %d lie outside an allocation of %d", size, t.Offset, t.Size)
	case t.IsForeign():
		m, err := g.mapping(t)
		if err != nil {
			return nil, nil, err
		}
		return driver.Memory(m.base+t.Offset, size), m, nil
	case int(t.Ordinal) != g.Ordinal:
		if err := g.reach(int(t.Ordinal)); err != nil {
			return nil, nil, err
		}
	}
	return driver.Memory(t.Base+t.Offset, size), nil, nil
}

// reach lets the GPU's kernels use the memory of another in this process. It asks the driver only until that has agreed.
func (g *GPU) reach(ordinal int) error {
	if _, known := g.ipc.reached.Load(ordinal); known {
		return nil
	}
	other, err := Open(ordinal)
	if err != nil || !g.CanAccess(other.Device) || g.Do(other.EnableAccess) != nil {
		return errors.Join(err, fmt.Errorf("GPU %d cannot reach GPU %d", g.Ordinal, ordinal))
	}
	g.ipc.reached.Store(ordinal, true)
	return nil
}

// mapping returns a use of the mapping that a ticket names, which it makes if there is none.
func (g *GPU) mapping(t *Ticket) (*Mapping, error) {
	c := &g.ipc
	id := allocationID{t.Process, t.ID}
	if m := c.use(id); m != nil {
		return m, nil
	}
	if !t.HasHandle() {
		return nil, errors.New("the memory cannot be shared between processes")
	}
	c.importing.Lock()
	defer c.importing.Unlock()
	if m := c.use(id); m != nil {
		return m, nil
	}
	base, err := Get(g, func() (uintptr, error) { return driver.Import(t.Handle) })
	if err != nil {
		return nil, err
	}
	m := &Mapping{gpu: g, of: id, base: base, users: 1}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.imported[id] = m
	return m, nil
}

// use counts one more user of an allocation's mapping, and returns that. It returns nil if there is none.
func (c *ipc) use(id allocationID) *Mapping {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.imported[id]
	if i := slices.IndexFunc(c.stale, func(m *Mapping) bool { return m.of == id }); i >= 0 {
		m = c.stale[i]
		c.stale = slices.Delete(c.stale, i, i+1)
	}
	if m == nil {
		return nil
	}
	if m.users == 0 {
		c.imported[id] = m
		m.unwanted = false
	}
	m.users++
	return m
}

// retire has a mapping go once nothing uses it. The mutex must be held.
func (c *ipc) retire(m *Mapping) {
	m.unwanted = true
	if m.users == 0 {
		delete(c.imported, m.of)
		c.stale = append(c.stale, m)
	}
}

// Sweep unmaps what nothing uses or wants any more. If there is any, it waits for the GPU.
func (g *GPU) Sweep() {
	c := &g.ipc
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	c.mu.Lock()
	stale := c.stale
	c.stale = nil
	c.mu.Unlock()
	for _, m := range stale {
		_ = g.Do(func() error { return driver.Unimport(m.base) }) // if the context is broken, the next call says so
	}
}

// CloseIdleMappings unmaps all that nothing uses.
func (g *GPU) CloseIdleMappings() {
	c := &g.ipc
	c.mu.Lock()
	for _, m := range c.imported {
		if m.users == 0 {
			c.retire(m)
		}
	}
	c.mu.Unlock()
	g.Sweep()
}

// Release ends one use of the mapping, which stays in the cache.
func (m *Mapping) Release() { m.release(false) }

// Close is [Mapping.Release] for a window, which will not be wanted again. It leaves the unmapping to [GPU.Sweep].
func (m *Mapping) Close() error {
	m.release(true)
	return nil
}

func (m *Mapping) release(forGood bool) {
	if m == nil {
		return
	}
	c := &m.gpu.ipc
	c.mu.Lock()
	defer c.mu.Unlock()
	m.users--
	if forGood || m.unwanted {
		c.retire(m)
	}
}

// Export implements [transport.Device].
func (g *GPU) Export(ticket, memory []byte) []byte {
	if t, err := g.Ticket(nil, memory); err == nil && t.HasHandle() {
		return append(ticket, elem.Bytes([]Ticket{t})...)
	}
	return ticket
}

// Import implements [transport.Device].
func (g *GPU) Import(ticket []byte, size int) ([]byte, io.Closer, error) {
	t := make([]Ticket, 1)
	if len(ticket) != len(elem.Bytes(t)) {
		return nil, nil, fmt.Errorf("a ticket of %d bytes", len(ticket))
	}
	copy(elem.Bytes(t), ticket)
	return g.openIPC(&t[0], size)
}
