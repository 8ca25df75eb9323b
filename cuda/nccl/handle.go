package nccl

import (
	"errors"
	"sync"

	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// A handle is one of NCCL's communicators, for use by one goroutine at a time.
type handle struct {
	mu   sync.Mutex
	comm *libnccl.Comm // nil once it has ended
}

var errEnded = errors.New("NCCL's communicator has ended")

// use calls fn alone, unless the communicator has ended.
func (h *handle) use(fn func(*libnccl.Comm) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.comm == nil {
		return errEnded
	}
	return fn(h.comm)
}

// idle is [libnccl.Comm.Idle].
func (h *handle) idle() (idle bool, err error) {
	err = h.use(func(c *libnccl.Comm) error {
		idle, err = c.Idle()
		return err
	})
	return idle, err
}

// check returns a failure that NCCL knows of, unless a goroutine is using the communicator.
func (h *handle) check() error {
	if !h.mu.TryLock() {
		return nil
	}
	defer h.mu.Unlock()
	if h.comm == nil {
		return errEnded
	}
	_, err := h.comm.Idle()
	return err
}

// detach waits until nobody uses the communicator, and returns it for the caller to end. It returns nil if that has ended.
func (h *handle) detach() *libnccl.Comm {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.comm
	h.comm = nil
	return c
}
