package ucx

import (
	"context"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/hostid"
	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/internal/stream"
	"github.com/tutti-go/tutti/transport/ucx/internal/ucp"
)

// A port is one worker of UCX, which all its lanes share.
type port struct {
	*stream.Mesh
	local     *transport.Local
	resources ucp.Resources
	alarm     *time.Timer // wakes the rank
	watchers  sync.WaitGroup

	// mu is needed beside the engine's lock, since connections arrive and regions are released without
	// that. It is never held during a call to a sink or a completion.
	mu      sync.Mutex
	worker  *ucp.Worker
	links   map[int]*link    // by peer
	byTag   map[uint64]*link // those that are open
	round   uint64           // counts the worker's progress; see [link.advance]
	unread  bool             // the worker may have messages that have not been probed
	armed   bool
	windows map[transport.Region]*window
	keys    map[*remoteKey]bool
	views   []*view
	buffers pool
	spare   flights
	orphans flights // in progress, though their links have closed
}

func openPort(local *transport.Local) (_ transport.Port, err error) {
	p := &port{
		local: local, links: make(map[int]*link), byTag: make(map[uint64]*link),
		windows: make(map[transport.Region]*window), keys: make(map[*remoteKey]bool),
	}
	if err := checkDescriptors(workerDescriptors); err != nil {
		return nil, err
	}
	if err := holdHeap(); err != nil {
		return nil, err
	}
	if p.Mesh, err = stream.NewMesh(local, "tcp", p.upgrade); err != nil {
		releaseHeap()
		return nil, err
	}
	p.mu.Lock()
	if p.worker, err = ucp.Open(p.devices()); err == nil {
		p.resources = p.worker.Resources()
	}
	p.mu.Unlock()
	if err != nil {
		_ = p.Mesh.Close() // the first error is the one to report
		releaseHeap()
		return nil, err
	}
	p.alarm = time.AfterFunc(time.Hour, local.Wake)
	p.alarm.Stop()
	return p, nil
}

// devices returns those that the worker is to keep to, or nothing to leave that to UCX_NET_DEVICES.
func (p *port) devices() string {
	if device := p.local.Path.Network; device != "" {
		return device
	}
	if os.Getenv("UCX_NET_DEVICES") != "" {
		return ""
	}
	own, _ := netip.ParseAddrPort(strings.TrimPrefix(p.Address(), "tcp "))
	return defaultDevices(os.DirFS("/sys"), own.Addr())
}

func (p *port) Meet(_ context.Context, addresses []string) (string, error) {
	p.SetAddresses(addresses)
	return "ucx", nil
}

// Paths has each device but the first, which the job's own path stands for.
func (p *port) Paths() (paths []transport.Path) {
	for i, device := range p.resources.Devices {
		if i > 0 {
			paths = append(paths, transport.Path{Network: device, Address: hostid.Host()})
		}
	}
	return paths
}

func (p *port) Lane(peer int) transport.Lane {
	l := &lane{Lane: p.Mesh.Lane(peer).(*stream.Lane)}
	p.mu.Lock()
	defer p.mu.Unlock()
	l.link = p.link(peer)
	return l
}

func (p *port) link(peer int) *link {
	if p.links[peer] == nil {
		p.links[peer] = &link{port: p}
	}
	return p.links[peer]
}

// maxProbes bounds the messages that one poll takes.
const maxProbes = 64

// progress moves the worker on, and hands the messages that have arrived to their links.
func (p *port) progress() (moved bool) {
	if p.unread && p.takeMessages(maxProbes) {
		return true
	}
	events := p.worker.Progress()
	if events == 0 {
		return false
	}
	// The probe that finds no more is left to the next poll, by when a reply is on its way.
	p.takeMessages(min(events, maxProbes))
	p.reapOrphans()
	return true
}

func (p *port) takeMessages(most int) (found bool) {
	for range most {
		var m ucp.Message
		if m, p.unread = p.worker.Probe(); !p.unread {
			break
		}
		found = true
		if k := p.byTag[m.Tag&^kindMask]; k != nil && k.failure == nil {
			k.take(m)
		} else {
			p.discard(m)
		}
	}
	return found
}

// discard receives a message into nothing, which is the only way to be rid of it.
func (p *port) discard(m ucp.Message) {
	f := p.newFlight()
	f.request, _ = p.worker.Receive(m, ucp.Span{}) // it fails as too short
	p.orphans.push(f)
}

func (p *port) reapOrphans() {
	for range p.orphans.count {
		if f := p.orphans.pop(); p.ended(f) {
			p.recycle(f)
		} else {
			p.orphans.push(f)
		}
	}
}

// arm reports whether the worker has nothing to do until its descriptor is readable.
func (p *port) arm() bool {
	if !p.armed && !p.takeMessages(maxProbes) {
		p.dropDeadViews()
		p.armed = p.worker.Arm()
	}
	return p.armed
}

// drive makes progress until done says so, and reports whether it did in time.
func (p *port) drive(patience time.Duration, done func() bool) bool {
	if done() {
		return true
	}
	p.armed = false
	defer p.local.Wake() // a sleeper may have been waiting for what this takes
	// Counting rounds, and not only time, keeps a process that was itself stopped from giving up.
	for start, rounds := time.Now(), 0; rounds < 100 || time.Since(start) < patience; rounds++ {
		if p.progress(); done() {
			return true
		}
		if rounds >= 100 {
			time.Sleep(50 * time.Microsecond)
		}
	}
	return false
}

func (p *port) Close() error {
	err := p.Mesh.Close()
	p.watchers.Wait()
	p.alarm.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drive(5*time.Millisecond, func() bool {
		p.unread = true
		busy := p.progress()
		p.reapOrphans()
		return !busy && p.orphans.count == 0
	})
	p.stop()
	p.reapOrphans()
	for region := range p.windows {
		p.revoke(region)
	}
	p.dropViews(func(*view) bool { return true })
	p.buffers.close(p.worker)
	p.worker.Close()
	releaseHeap()
	return err
}

// stop ends all that UCX does for the port.
func (p *port) stop() {
	for key := range p.keys {
		p.worker.FreeKey(key.handle)
	}
	clear(p.keys)
	p.worker.Stop()
	for _, k := range p.byTag {
		k.fail(ucp.ErrStopped)
	}
}
