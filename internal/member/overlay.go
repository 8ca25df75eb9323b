// Package member spreads the news of failures among the ranks of a job.
//
// Each rank keeps a control connection to the ranks at distances ±1, ±2, ±4 and so on. A connection
// that ends without a farewell is a death, and every rank passes each notice on to all its
// neighbours once. So news reaches everyone in a logarithmic number of hops, by many paths, and no
// rank is special.
//
// There are no heartbeats. The kernel's keepalive finds an unreachable host, and answers for a rank
// that is only slow or stopped.
package member

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/fdlimit"
	"github.com/tutti-go/tutti/transport"
)

// A Notice is a piece of news. It has one field set.
type Notice struct {
	Died     *Death `json:",omitempty"`
	Broke    *Break `json:",omitempty"`
	Farewell bool   `json:",omitempty"` // between neighbours only: the sender leaves in good order
}

// A Death says that a rank of the job is lost.
type Death struct {
	Rank   int
	Reason string
}

// A Break says that one communicator is broken.
type Break struct {
	Context uint64
	Cause   fault.Cause
}

// Exited is the reason for a death that the kernel reported by closing the rank's sockets.
const Exited = "process exited"

// A subject is what a notice is about. Only the first notice on each is passed on.
type subject struct {
	dead    int // the rank, plus one
	context uint64
}

func (n Notice) subject() subject {
	if n.Died != nil {
		return subject{dead: n.Died.Rank + 1}
	}
	return subject{context: n.Broke.Context}
}

// An Overlay is one rank's part in the spreading of news.
type Overlay struct {
	rank, size  int
	peerTimeout time.Duration
	network     transport.Network
	address     string
	listener    io.Closer
	workers     sync.WaitGroup

	mu      sync.Mutex
	links   map[*link]bool
	known   map[subject]bool
	early   []Notice // those heard before Deliver
	deliver func(Notice)
	closed  bool
}

// Listen starts a rank's part of the overlay.
func Listen(network transport.Network, rank, size int, peerTimeout time.Duration) (*Overlay, error) {
	o := &Overlay{
		rank: rank, size: size, peerTimeout: peerTimeout, network: network,
		links: make(map[*link]bool), known: make(map[subject]bool),
	}
	var err error
	if o.address, o.listener, err = network.Listen("", o.adopt); err != nil {
		return nil, fdlimit.Explain(err)
	}
	return o, nil
}

// Address returns where neighbours dial this rank.
func (o *Overlay) Address() string { return o.address }

// Connect dials this rank's share of its neighbours, given every rank's address. The overlay is whole
// once all ranks have done so.
func (o *Overlay) Connect(ctx context.Context, addresses []string) error {
	dials, ctx := errgroup.WithContext(ctx)
	for _, peer := range neighbours(o.rank, o.size) {
		if peer < o.rank {
			continue
		}
		dials.Go(func() error {
			conn, err := o.network.Dial(ctx, peer, addresses[peer])
			if err != nil {
				return fmt.Errorf("connect to rank %d: %w", peer, fdlimit.Explain(err))
			}
			o.adopt(peer, conn)
			return nil
		})
	}
	return dials.Wait()
}

// neighbours returns the ranks whose distance from rank around the ring is a power of two.
func neighbours(rank, size int) []int {
	var peers []int
	for distance := 1; distance < size; distance *= 2 {
		peers = append(peers, (rank+distance)%size, (rank-distance+size)%size)
	}
	slices.Sort(peers)
	return slices.Compact(peers)
}

// Deliver has fn called once for each subject of news from other ranks, past and to come.
// The calls may overlap.
func (o *Overlay) Deliver(fn func(Notice)) {
	o.mu.Lock()
	early := o.early
	o.deliver, o.early = fn, nil
	o.mu.Unlock()
	for _, n := range early {
		fn(n)
	}
}

// Announce spreads news that this rank has found and acted on. It does not block.
func (o *Overlay) Announce(n Notice) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.spread(n)
}

func (o *Overlay) spread(n Notice) (fresh bool) {
	if o.closed || o.known[n.subject()] {
		return false
	}
	o.known[n.subject()] = true
	for l := range o.links {
		l.send(n)
	}
	return true
}

func (o *Overlay) hear(n Notice) {
	o.mu.Lock()
	fresh, deliver := o.spread(n), o.deliver
	if fresh && deliver == nil {
		o.early = append(o.early, n)
	}
	o.mu.Unlock()
	if fresh && deliver != nil {
		deliver(n)
	}
}

func (o *Overlay) adopt(peer int, conn net.Conn) {
	l := newLink(conn, o.peerTimeout)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.links[l] = true
	o.workers.Go(l.write)
	o.workers.Go(func() { o.listenTo(peer, l) })
}

func (o *Overlay) listenTo(peer int, l *link) {
	for {
		n, err := l.receive(o.size)
		if err == nil && !n.Farewell {
			o.hear(n)
			continue
		}
		o.mu.Lock()
		delete(o.links, l)
		o.mu.Unlock()
		l.cut()
		if err != nil {
			o.hear(Notice{Died: &Death{Rank: peer, Reason: o.reason(err)}})
		}
		return
	}
}

// reason says what the failure of a control connection means.
func (o *Overlay) reason(err error) string {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return Exited
	case errors.Is(err, syscall.ETIMEDOUT), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return fmt.Sprintf("host unreachable for %v", o.peerTimeout)
	}
	return err.Error()
}

// Close takes leave of the neighbours, after passing on the news that this rank has.
func (o *Overlay) Close() error {
	err := o.listener.Close()
	o.mu.Lock()
	o.closed = true
	for l := range o.links {
		l.leave()
	}
	o.mu.Unlock()
	o.workers.Wait()
	return err
}
