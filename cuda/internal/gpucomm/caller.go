package gpucomm

import (
	"context"
	"sync"

	"github.com/tutti-go/tutti/cuda/internal/gpu"
)

// A Caller is the call that is queueing work for a GPU, if there is one. It may have to wait inside the driver or
// NCCL, for room in a full queue or for a peer to connect, and cannot see its context end there. So a watchdog
// looks in its place, and ends what it waits for.
type Caller struct {
	mu     sync.Mutex
	ctx    context.Context // nil between calls
	gaveUp bool
}

// Queue calls fn with the GPU's context current. If [Caller.GivesUp] says so meanwhile, it returns the error of ctx.
// Only one goroutine may be in it at a time.
func (c *Caller) Queue(ctx context.Context, g *gpu.GPU, fn func() error) error {
	c.mu.Lock()
	c.ctx = ctx
	c.gaveUp = false
	c.mu.Unlock()

	err := g.Do(fn)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx = nil
	if c.gaveUp {
		return ctx.Err()
	}
	return err
}

// GivesUp reports whether there is a call whose context has ended. If so, that call is sure to fail.
func (c *Caller) GivesUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil || c.ctx.Err() == nil {
		return false
	}
	c.gaveUp = true
	return true
}
