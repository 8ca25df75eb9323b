package group

import (
	"io"
	"sync"

	"github.com/tutti-go/tutti/internal/fault"
)

// An Extension is state of a higher layer that is used outside collective calls, and closes with its group.
type Extension interface {
	// Settle is called while the group still works, to see through what has been started.
	Settle() error

	// Fence is called when the group has broken. When it returns, nothing that peers have started
	// lands here any more, and nothing that this rank has started goes on.
	Fence()

	io.Closer
}

type extension struct {
	mu     sync.Mutex
	state  Extension
	closed bool
}

// Extend returns the group's extension, which create makes on first use.
func (g *Group) Extend(create func() Extension) (Extension, error) {
	if g == nil {
		return nil, ErrNil
	}
	e := &g.extension
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.closed:
		return nil, fault.ErrClosed
	case e.state == nil:
		e.state = create()
	}
	return e.state, nil
}

func (e *extension) settle() error {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	if e.state == nil {
		return nil
	}
	return e.state.Settle()
}

func (e *extension) fence() {
	e.mu.Lock()
	state := e.state
	e.mu.Unlock()
	if state != nil {
		state.Fence()
	}
}

func (e *extension) close() error {
	if e.state == nil {
		return nil
	}
	return e.state.Close()
}
