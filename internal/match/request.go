package match

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tutti-go/tutti/internal/cacheline"
	"github.com/tutti-go/tutti/internal/engine"
	"github.com/tutti-go/tutti/transport"
)

// A Request is one send or receive. The zero value is ready for use, and so is one that is done.
// It must not move or be copied in between.
type Request struct {
	// The message that a receive took. Valid once the request is done.
	Source, Tag, Count int

	// OnDone, if set, is called with the engine's lock held when the request is done.
	OnDone func()

	// Stretch, if allowed, lets a receive take a message of any length.
	Stretch Stretch

	done atomic.Uint64 // 0 or 1
	err  error

	link     link[Request]
	channel  *Channel
	peer     *Peer        // nil for a receive from any source, until it is matched
	slot     *engine.Slot // of the peer that a receive names, if known
	spare    *Request     // the next in a channel's pool
	envelope envelope
	buffer   []byte
	stage    stage
	transfer uint64
	region   transport.Region // this side's buffer, for the peer
	remote   transport.Remote // the peer's

	shared     bool // the receiver gets a share of the message
	put, taken bool // how far the two sides have come with that
}

// A Stretch is how a receive makes room for a message that is longer than its buffer.
type Stretch struct {
	Allowed bool
	Unit    int    // the size of an element
	Before  int    // bytes to leave in front of the message
	Memory  []byte // the room, if any was needed: those bytes, the message, and spare capacity
}

// A stage is how far a request has come.
type stage uint8

const (
	finished stage = iota

	announced // a send waits for its receive
	putting   // its data are on their way

	posted   // a receive waits for a message, or a long part for its invitation
	arriving // an eager message is landing in it
	cleared  // it has asked for the data of an announced one
)

func (r *Request) start(c *Channel, e envelope, buffer []byte) {
	cacheline.Release(&r.done, 0)
	r.channel, r.peer, r.slot, r.envelope, r.buffer, r.err = c, nil, nil, e, buffer, nil
	r.Source, r.Tag, r.Count = 0, 0, 0
}

// finish ends the request. Its owner may reuse it as soon as done is set.
func (r *Request) finish(err error) {
	if r.stage == arriving {
		r.peer.landing = nil
	} else if r.stage != finished {
		r.link.remove()
		r.remote.Close()
		r.region.Release()
		r.region, r.shared, r.put, r.taken = transport.Region{}, false, false, false
	}
	r.stage, r.buffer, r.err = finished, nil, err
	if onDone := r.OnDone; onDone != nil {
		r.done.Store(1) // before whatever onDone loads
		onDone()
	} else {
		cacheline.Release(&r.done, 1)
	}
}

// abandon ends a request whose memory a lane may be using.
func (r *Request) abandon(err error) {
	if r.stage == putting || r.stage == arriving || r.shared {
		r.peer.lane().Cancel(r)
	}
	r.finish(err)
}

// Complete implements [transport.Completion].
func (r *Request) Complete(err error) {
	switch {
	case err != nil: // the peer has gone or given up, and the news of that, which says why, ends the request
	case !r.shared:
		r.finish(nil)
	case r.stage == putting:
		r.proceed(&r.put)
	default:
		r.peer.send(about(kindTaken, r.transfer), nil)
	}
}

// Ready implements [engine.Condition].
func (r *Request) Ready() bool { return r.done.Load() != 0 }

// Drowsy implements [engine.Condition].
func (*Request) Drowsy() {}

// Stalled implements [engine.Condition].
func (r *Request) Stalled(waited time.Duration) time.Duration {
	c := r.channel
	c.lock()
	var ranks []int
	if r.peer != nil {
		ranks = append(ranks, r.peer.rank)
	}
	e, sending := r.envelope, r.stage == announced || r.stage == putting
	c.unlock()
	switch {
	case e.collective():
		return c.Stalled(e.stamp(), ranks, r.unanswered, waited)
	case sending:
		return c.Waiting(fmt.Sprintf("Send(%d %v, tag %d)", e.call.Count, e.call.Type(), e.tag), ranks, waited)
	case e.tag == Any:
		return c.Waiting(fmt.Sprintf("Recv(%v, any tag)", e.call.Type()), ranks, waited)
	}
	return c.Waiting(fmt.Sprintf("Recv(%v, tag %d)", e.call.Type(), e.tag), ranks, waited)
}

// unanswered reports whether a part has yet to hear from its peer. The lock must be held.
func (r *Request) unanswered(int) bool {
	return r.stage == announced || r.stage == posted || r.stage == cleared && r.transfer&invited != 0
}

// Err returns the outcome of a request that is done.
func (r *Request) Err() error { return r.err }

// Wait waits for the request, and cancels it if ctx ends first.
func (r *Request) Wait(ctx context.Context) error {
	if !r.Ready() {
		r.channel.lock()
		r.linger()
		r.channel.unlock()
	}
	r.waitLong(ctx)
	return r.err
}

// linger is the start of a wait, and reports whether it is the end too. The lock must be held.
func (r *Request) linger() bool { return r.channel.matcher.engine.Linger(&r.done, r.slot) }

func (r *Request) waitLong(ctx context.Context) {
	if err := r.channel.matcher.engine.Wait(ctx, r); err != nil {
		r.Cancel(err)
	}
}

var errWithdrawn = errors.New("it gave up sending the message")

// Cancel ends the request with err, unless it is done. A receive that has its message already cannot
// give it back, and breaks the channel rather than lose it in silence. So does any part of a collective.
func (r *Request) Cancel(err error) {
	c := r.channel
	c.lock()
	defer c.unlock()
	stage, p, transfer, e := r.stage, r.peer, r.transfer, r.envelope
	if stage == finished {
		return
	}
	r.abandon(err)
	switch {
	case e.collective():
		c.fail(c.GaveUp(e.call.Kind().String(), err))
	case stage == announced || stage == putting:
		p.send(about(kindWithdraw, transfer), nil)
	case stage != posted:
		c.fail(c.GaveUp("a message that it had begun to receive", err))
	}
}

// GaveUp returns the error with which this rank breaks a channel when it abandons something.
func (c *Channel) GaveUp(what string, err error) error {
	return c.Blame(c.rank, fmt.Errorf("it gave up %s: %w", what, err))
}
