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
	mu  sync.Mutex
	ctx context.Context // nil between calls, and once the watchdog has given the call up
}

// Queue calls fn with the GPU's context current. If the watchdog gives it up meanwhile, it returns the error of ctx.
// Only one goroutine may be in it at a time.
func (c *Caller) Queue(ctx context.Context, g *gpu.GPU, fn func() error) error {
	c.mu.Lock()
	c.ctx = ctx
	c.mu.Unlock()

	err := g.Do(fn)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil {
		return ctx.Err()
	}
	c.ctx = nil
	return err
}

// Watch gives up the call, if there is one and its context has ended.
func (c *Caller) Watch(g *group.Group) {
	if err := c.takeIfEnded(); err != nil {
		g.GiveUpFor("a call that was queueing work for the GPU", err)
	}
}

// takeIfEnded returns the error of the call's context. If there is one it takes the context away, so that the call fails.
func (c *Caller) takeIfEnded() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil {
		return nil
	}
	err := c.ctx.Err()
	if err != nil {
		c.ctx = nil
	}
	return err
}
