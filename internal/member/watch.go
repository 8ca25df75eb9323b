package member

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/tutti-go/tutti/internal/fdlimit"
)

// Finding out what has become of a rank.

const (
	// mendDelay keeps a job that is ending from dialling each rank that has yet to leave.
	mendDelay = 100 * time.Millisecond

	// checkTimeout bounds the call that checks whether a rank which hung up has really exited.
	checkTimeout = time.Second

	// suspectDelay is the head start of the links over a lane that has ended. They tell of a death too,
	// but only after whatever the rank exited for.
	suspectDelay = 50 * time.Millisecond
)

func (o *Overlay) peer(rank int) Peer {
	if rank < len(o.peers) {
		return o.peers[rank]
	}
	return Peer{}
}

// linkTo returns the link to a rank, and dials if there is none. It returns nil for one that is gone.
func (o *Overlay) linkTo(peer int) *link {
	switch {
	case len(o.links[peer]) > 0:
		return o.links[peer][0]
	case o.closed || peer == o.rank || o.fate(peer) != Alive || o.peer(peer).Address == "":
		return nil
	}
	l, address := o.addLink(peer, true), o.peer(peer).Address
	o.workers.Go(func() {
		conn, err := o.dial(peer, address)
		switch {
		case err == nil:
			o.mu.Lock()
			o.serve(peer, l, conn)
			o.mu.Unlock()
			return
		case unreachable(err):
			o.declareUnreachable(peer)
		case o.ctx.Err() == nil:
			o.hear(peer, Notice{Farewell: true}) // if it has died, its neighbours say so
		}
		o.dropLink(peer, l)
	})
	return l
}

// relink replaces a link on which the peer has hung up before its first word. That proves nothing, but
// a rank that has gone refuses the next call.
func (o *Overlay) relink(peer int, old *link) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unlink(peer, old)
	if l := o.linkTo(peer); l != nil {
		for _, n := range old.doubtful() {
			l.send(n)
		}
	}
}

// dial keeps trying for the peer timeout while there is no way to the host, and for ever while this
// process has no descriptor to spare.
func (o *Overlay) dial(peer int, address string) (net.Conn, error) {
	for start := time.Now(); ; {
		conn, err := o.network.Dial(o.ctx, peer, address)
		if !fdlimit.Hit(err) && (!unreachable(err) || time.Since(start) >= o.peerTimeout) {
			return conn, err
		}
		if !o.pause(mendDelay) {
			return nil, o.ctx.Err()
		}
	}
}

func unreachable(err error) bool {
	timeout, _ := errors.AsType[net.Error](err)
	return timeout != nil && timeout.Timeout() || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}

// mendSoon has the rank connect to the next one round the ring that is left.
func (o *Overlay) mendSoon() {
	if o.mending {
		return
	}
	o.mending = true
	o.workers.Go(func() {
		if !o.pause(mendDelay) {
			return
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		o.mending = false
		for i := 1; i < len(o.peers); i++ {
			if next := (o.rank + i) % len(o.peers); o.fate(next) == Alive && o.linkTo(next) != nil {
				return
			}
		}
	})
}

// Suspect declares the death of a rank that has hung up a lane without a word. It does not block.
func (o *Overlay) Suspect(peer int) {
	o.spawn(func() {
		if o.pause(suspectDelay) {
			o.diagnose(peer, io.EOF)
		}
	})
}

// pause waits for a while, and reports whether the overlay is still open.
func (o *Overlay) pause(d time.Duration) bool {
	select {
	case <-o.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// diagnose declares the death that the failure of a connection means.
//
// A rank on another host also hangs up when it has given this one up for lost. If that passed for an
// exit, both sides of a partition that heals could go on. So it counts as one only if the rank's
// listener is gone too.
func (o *Overlay) diagnose(peer int, err error) {
	o.mu.Lock()
	theirs, mine, known := o.peer(peer), o.peer(o.rank), o.closed || o.deaths[peer] != nil
	o.mu.Unlock()
	death := Death{Rank: peer, Reason: "process exited", Exited: true}
	switch {
	case known:
		return
	case unreachable(err):
		o.declareUnreachable(peer)
		return
	case !hungUp(err):
		death = Death{Rank: peer, Reason: err.Error()}
	case theirs.Host != mine.Host && theirs.Address != "" && !o.refuses(peer, theirs.Address):
		death = Death{Rank: peer, Reason: "connection lost"}
	}
	o.hear(o.rank, Notice{Died: &death})
}

func hungUp(err error) bool {
	_, system := errors.AsType[*net.OpError](err)
	return system || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

// refuses reports whether a rank's host answers that the rank is not there.
func (o *Overlay) refuses(peer int, address string) bool {
	ctx, cancel := context.WithTimeout(o.ctx, checkTimeout)
	defer cancel()
	conn, err := o.network.Dial(ctx, peer, address)
	if err == nil {
		o.takeUp(peer, conn, true) // or the peer would call back to see why
		return false
	}
	return !unreachable(err) && ctx.Err() == nil
}

// declareUnreachable gives up a rank, and with it the others of its host.
func (o *Overlay) declareUnreachable(peer int) {
	o.mu.Lock()
	lost := []int{peer}
	for rank, p := range o.peers {
		if p.Host == o.peer(peer).Host && p.Host != o.peer(o.rank).Host && p.Address != "" && o.fate(rank) == Alive {
			lost = append(lost, rank)
		}
	}
	o.mu.Unlock()
	for _, rank := range lost {
		o.hear(o.rank, Notice{Died: &Death{Rank: rank, Reason: fmt.Sprintf("host unreachable for %v", o.peerTimeout)}})
	}
}
