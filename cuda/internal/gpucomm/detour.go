package gpucomm

import (
	"bytes"
	"errors"
	"sync"
)

// The first tutti.cuh knew nothing of shares. Its kernels signal through the proxy, which all others see,
// but their waits miss what a later kernel stores to a share. So a proxy that has been in a process together
// with such a module has no routes, and takes all its kernels' signals.

var detours = detourList{proxies: make(map[*Proxy]bool)}

type detourList struct {
	mu      sync.Mutex
	modules int             // that need the detour
	proxies map[*Proxy]bool // that still have routes
}

// Admit prepares for the kernels of a module. Even after an error, dismiss must be called when they are gone.
func Admit(ptx []byte) (dismiss func(), err error) {
	// Every wait has a fence. To mistake other code for one costs only time.
	fenced := bytes.Contains(ptx, []byte("membar.sys")) || bytes.Contains(ptx, []byte("fence.sc.sys"))
	if !fenced || bytes.Contains(ptx, []byte("// tutti: shares")) {
		return func() {}, nil
	}
	return func() { _ = detours.count(-1) }, detours.count(1) // with a module less, no routes are left to close
}

func (d *detourList) count(delta int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.modules += delta
	return d.closeRoutes()
}

func (d *detourList) add(p *Proxy) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.proxies[p] = true
	return d.closeRoutes()
}

func (d *detourList) remove(p *Proxy) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.proxies, p)
}

func (d *detourList) closeRoutes() (err error) {
	if d.modules == 0 {
		return nil
	}
	for p := range d.proxies {
		err = errors.Join(err, p.member.gpu.Fill(p.state.Bytes[8*firstRoute:], 0))
	}
	clear(d.proxies)
	return err
}
