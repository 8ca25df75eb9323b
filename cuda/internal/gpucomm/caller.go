package gpucomm

import (
	"context"
	"sync"

	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/internal/group"
)

// A Caller is the call that is queueing work for a GPU, if there is one. It may have to wait inside the driver or
// NCCL, for room in a full queue or for a peer to connect, and cannot see its context end there. So a watchdog
// looks in its place. It breaks the group, which ends the waits of all its kernels and streams.
type Caller struct {
	mu     sync.Mutex
	ctx    context.Context // nil between calls
	gaveUp bool
}

// Queue calls fn with the GPU's context current. If the watchdog gives it up meanwhile, it returns the error of ctx.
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

// Watch gives up the call, if there is one and its context has ended.
func (c *Caller) Watch(g *group.Group) {
	if err := c.markIfEnded(); err != nil {
		g.GiveUpFor("a call that was queueing work for the GPU", err)
	}
}

// markIfEnded returns the error of the call's context, and then makes sure that the call fails.
func (c *Caller) markIfEnded() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil || c.ctx.Err() == nil {
		return nil
	}
	c.gaveUp = true
	return c.ctx.Err()
}
