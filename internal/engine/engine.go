package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-go/tutti/transport"
)

// A Handler takes what the lanes produce. It is called with the engine's lock held.
type Handler interface {
	transport.Sink

	// Ended reports, once, that the lane to a peer has ended.
	Ended(peer int, err error)
}

// An Engine owns the lanes of one rank.
type Engine struct {
	bell    *bell
	pace    Pace
	driving atomic.Bool
	wanted  atomic.Int32 // goroutines blocked on mu, to whom a polling loop gives way
	open    atomic.Int32 // len(active)
	parkers atomic.Int32 // len(parked)
	helper  helper
	callers callers

	mu        sync.Mutex
	handler   Handler
	endpoints *transport.Endpoints
	lanes     []transport.Lane // by peer; nil until first use
	active    []int            // the peers whose lanes have not ended
	leaving   bool
	parked    []*parker
	sleep     sleep
}

// New returns an engine that can be woken, but does nothing until [Engine.Start].
func New() (*Engine, error) {
	b, err := newBell()
	if err != nil {
		return nil, err
	}
	e := &Engine{bell: b}
	e.sleep.changed.L = &e.mu
	return e, nil
}

// Local returns the part of a rank's [transport.Local] that the engine provides.
func (e *Engine) Local() *transport.Local {
	return &transport.Local{Wake: e.bell.ring, WakeFD: e.bell.descriptor(), Called: func(peer int) {
		e.callers.add(peer)
		e.bell.ring()
	}}
}

// Start hands the engine its endpoints.
func (e *Engine) Start(endpoints *transport.Endpoints, h Handler, pace Pace) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endpoints, e.handler, e.pace = endpoints, h, pace
	e.lanes = make([]transport.Lane, endpoints.Size())
	e.helper.start(e)
}

// Lock gives the caller the lanes, and whatever the handler guards.
func (e *Engine) Lock() {
	if !e.mu.TryLock() {
		e.wanted.Add(1)
		e.mu.Lock()
		e.wanted.Add(-1)
	}
}

// Unlock ends a change that waiters may care about, and lets them know.
func (e *Engine) Unlock() {
	e.helper.stirred = true
	e.release()
}

func (e *Engine) release() {
	e.wakeParked()
	ring := e.sleep.armed
	e.sleep.armed = false
	e.mu.Unlock()
	if ring {
		e.bell.ring()
	}
}

// Endpoints returns the engine's endpoints.
func (e *Engine) Endpoints() *transport.Endpoints { return e.endpoints }

// Lane returns the lane to a peer, opening it on first use. The lock must be held.
func (e *Engine) Lane(peer int) transport.Lane {
	if e.lanes[peer] == nil {
		e.lanes[peer] = e.endpoints.To(peer).Open()
		e.active = append(e.active, peer)
		e.open.Add(1)
		if e.leaving {
			e.lanes[peer].Shutdown()
		}
	}
	return e.lanes[peer]
}

// Cut closes the lane to a peer that is known to be dead. The lock must be held.
func (e *Engine) Cut(peer int, err error) {
	if i := slices.Index(e.active, peer); i >= 0 {
		e.lanes[peer].Close(err)
		e.retire(i)
	}
}

func (e *Engine) retire(i int) {
	e.active = slices.Delete(e.active, i, i+1)
	e.open.Add(-1)
}

// Unpack opens a key of a peer whose lane is connected.
func (e *Engine) Unpack(peer int, key []byte) (transport.Remote, error) {
	e.Lock()
	defer e.mu.Unlock()
	return e.Lane(peer).Unpack(key)
}

// Nudge wakes a peer that may be sleeping for a store to mapped memory.
func (e *Engine) Nudge(peer int) {
	e.Lock()
	defer e.mu.Unlock()
	e.Lane(peer).Nudge()
}

// progress polls every lane once. The lock must be held.
func (e *Engine) progress() (moved bool) {
	for _, peer := range e.callers.take() {
		e.Lane(peer)
		moved = true
	}
	for i := 0; i < len(e.active); i++ { //nolint:intrange // the handler may open lanes
		peer := e.active[i]
		m, err := e.lanes[peer].Poll(e.handler)
		if err != nil {
			e.retire(i)
			e.handler.Ended(peer, err)
			return true // the handler may have changed the list
		}
		moved = moved || m
	}
	return moved
}

// Drain shuts down every lane, and waits until all that they carry is safe with the peers.
// If ctx ends first it returns the peers that have not taken theirs.
func (e *Engine) Drain(ctx context.Context) (late []int) {
	e.Lock()
	e.leaving = true
	for _, peer := range e.active {
		e.lanes[peer].Shutdown()
	}
	e.progress()
	e.Unlock()
	if e.Wait(ctx, drained{e}) == nil {
		return nil
	}
	e.Lock()
	defer e.Unlock()
	return slices.Clone(e.active)
}

type drained struct{ e *Engine }

func (d drained) Ready() bool { return d.e.open.Load() == 0 }
func (drained) Drowsy()       {}

// Stalled keeps the lanes polled, since no event marks a socket's last acknowledgement.
func (drained) Stalled(time.Duration) time.Duration { return firstStall }

// Close stops the helper and closes the lanes and endpoints. Nobody may wait afterwards.
func (e *Engine) Close() (err error) {
	if e.endpoints != nil {
		e.helper.stop(e)
		e.Lock()
		for e.sleep.driver { // its wait is over, but it has yet to wake
			e.bell.ring()
			e.sleep.changed.Wait()
		}
		for len(e.active) > 0 {
			e.Cut(e.active[0], transport.ErrLeft)
		}
		e.callers.refuse()
		e.Unlock()
		err = e.endpoints.Close()
	}
	e.bell.close()
	return err
}

// callers holds the peers that have connected to this rank. Transports add to it from under locks of
// their own, and so cannot take the engine's.
type callers struct {
	any atomic.Bool

	mu      sync.Mutex
	peers   []int
	refused bool
}

func (c *callers) add(peer int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.refused {
		c.peers = append(c.peers, peer)
		c.any.Store(true)
	}
}

func (c *callers) take() []int {
	if !c.any.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	peers := c.peers
	c.peers = nil
	c.any.Store(false)
	return peers
}

func (c *callers) refuse() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers, c.refused = nil, true
}
