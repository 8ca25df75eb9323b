package match

import (
	"errors"
	"fmt"
	"math"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/transport"
)

// Any stands for every source or every tag in a receive.
const Any = math.MinInt32

// Recv starts to receive one of the program's messages; what describes the elements of buffer.
func (c *Channel) Recv(r *Request, buffer []byte, from, tag int, what call.Call) {
	c.lock()
	defer c.unlock()
	c.receive(r, buffer, from, envelope{tag: int32(tag), call: what})
}

// RecvPart starts to receive the next message of a collective from a rank.
func (c *Channel) RecvPart(r *Request, buffer []byte, from int, stamp call.Stamp) {
	c.lock()
	defer c.unlock()
	c.record(stamp)
	if !c.startLong(r, buffer, from, stamped(stamp), (*Request).invite) {
		c.receive(r, buffer, from, stamped(stamp))
	}
}

func (c *Channel) receive(r *Request, buffer []byte, from int, e envelope) {
	r.start(c, e, buffer)
	err := c.Err()
	if err != nil {
		r.finish(err)
		return
	}
	if from != Any {
		r.peer = c.watch(from)
		r.slot = r.peer.slot
	}
	q := c.queuesFor(e)
	for m := range q.early.all {
		if r.wants(m.peer, m.envelope) {
			m.link.remove()
			r.take(m)
			return
		}
	}
	if from == Any {
		err = c.watchAny()
	} else {
		err = r.peer.Err()
	}
	if err != nil {
		r.finish(err)
		return
	}
	r.stage = posted
	q.posted.push(&r.link, r)
}

// wants reports whether a receive matches a message. Those of collectives match in order alone, so
// that one with the wrong stamp is found out.
func (r *Request) wants(from *Peer, e envelope) bool {
	return (r.peer == from || r.peer == nil) && (r.envelope.tag == e.tag || r.envelope.tag == Any || e.collective())
}

// claim removes and returns the oldest receive that matches a message from this peer, or nil.
func (p *Peer) claim(e envelope) *Request {
	for k := p.channel.queuesFor(e).posted.first; k != nil; k = k.next {
		if r := k.value; r.wants(p, e) {
			k.remove()
			return r
		}
	}
	return nil
}

// accept pairs the receive with a message, and reports whether it takes the data.
// If not, the receive is finished.
func (r *Request) accept(from *Peer, e envelope, size int) bool {
	r.peer = from
	r.Source, r.Tag, r.Count = from.rank, int(e.tag), int(e.call.Count)
	var err error
	switch c, mine := r.channel, r.envelope; {
	case e.collective() && e != mine:
		c.fail(c.disagreement(mine.stamp(), from.rank, e.stamp()))
		err = c.Err()
	case e.collective() && size != len(r.buffer):
		from.violated(fmt.Errorf("%d bytes in place of %d", size, len(r.buffer)))
		err = c.Err()
	case e.call.Type() != mine.call.Type():
		err = fmt.Errorf("the message from rank %d holds %v, not %v", from.rank, e.call.Type(), mine.call.Type())
	case r.Stretch.Allowed && e.call.Count > mine.call.Count:
		if err = r.stretch(e.call.Count, size); err == nil {
			return true
		}
	case e.call.Count > mine.call.Count || size > len(r.buffer):
		err = fmt.Errorf("%w: rank %d sent %d elements, and there is room for %d",
			fault.ErrTruncated, from.rank, e.call.Count, mine.call.Count)
	default:
		r.buffer = r.buffer[:size]
		return true
	}
	r.finish(err)
	return false
}

func (r *Request) stretch(count uint64, size int) error {
	s := &r.Stretch
	if total, err := elem.Span(count, s.Unit); err != nil || total != size {
		return fmt.Errorf("rank %d sent %d elements as %d bytes: %w", r.Source, count, size, elem.ErrTooLong)
	}
	s.Memory = elem.Aligned(max(s.Before+size, s.Before+s.Before/2), elem.MaxAlign)[:s.Before+size]
	r.buffer = s.Memory[s.Before:]
	return nil
}

// take gives the receive a message that came before it.
func (r *Request) take(m *message) {
	if m.transfer != 0 {
		r.fetch(m.peer, m.envelope, m.transfer, m.size, m.data)
	} else {
		m.peer.consumed(m.size)
		if r.accept(m.peer, m.envelope, m.size) {
			copy(r.buffer, m.data)
			r.finish(nil)
		}
	}
	m.free()
}

// fetch asks for the data of an announced message.
func (r *Request) fetch(p *Peer, e envelope, transfer uint64, size int, source []byte) {
	m := p.channel.matcher
	if !r.accept(p, e, size) {
		if !e.collective() {
			p.send(about(kindDecline, transfer), nil)
		}
		return
	}
	if !r.expose(transfer) {
		return
	}
	h, share := about(kindClear, transfer), r.takeUp(source)
	h.Args[1], r.shared = uint64(share), share > 0
	if p.send(h, m.control); r.shared {
		r.get(share)
	}
}

// expose readies a receive for its peer's put, and leaves the key in the matcher's control buffer.
// If it cannot, it breaks the channel.
func (r *Request) expose(transfer uint64) bool {
	p, c, m := r.peer, r.channel, r.channel.matcher
	r.stage, r.transfer, r.region = cleared, transfer, m.config.Memory.Register(r.buffer)
	p.transfers.push(&r.link, r)
	var err error
	if m.control, err = m.engine.Endpoints().To(p.id).AppendKey(m.control[:0], r.region); err != nil {
		c.fail(c.Blame(c.rank, fmt.Errorf("it could not receive from rank %d: %w", p.rank, err)))
	}
	return err == nil
}

func (p *Peer) receiveEager(h *transport.Header, size int) ([]byte, transport.Completion) {
	e := envelopeOf(h)
	p.acquainted = true
	p.credit += int(h.Args[2])
	if p.held += size + overhead; p.held > window {
		p.violated(errors.New("more messages than it had credit for"))
		return nil, nil
	}
	var r *Request
	if k := p.channel.queuesFor(e).posted.first; k != nil && k.value.peer == p && k.value.envelope == e && len(k.value.buffer) == size {
		// The message is just what the oldest receive expects, which leaves nothing to search or check.
		r = k.value
		k.remove()
		p.consumed(size)
		r.Source, r.Tag, r.Count = p.rank, int(e.tag), int(e.call.Count)
	} else if r = p.claim(e); r == nil {
		m := newMessage(p, e, size, size)
		return m.data, m
	} else if p.consumed(size); !r.accept(p, e, size) {
		return nil, nil
	}
	r.stage, p.landing = arriving, r
	return r.buffer, r
}

func (p *Peer) receiveAnnouncement(e envelope, transfer uint64, size int, source []byte) {
	if size < 0 || transfer == 0 || transfer&invited != 0 || len(source) > maxOffer {
		p.violated(errors.New("a malformed announcement"))
	} else if r := p.claim(e); r != nil {
		r.fetch(p, e, transfer, size, source)
	} else {
		newOffer(p, e, size, transfer, source).keep()
	}
}

// withdrawn forgets an announced message.
func (p *Peer) withdrawn(transfer uint64) {
	if r := p.transfer(transfer, cleared); r != nil {
		r.abandon(p.channel.Blame(p.rank, errWithdrawn))
	}
	for m := range p.channel.queues[messages].early.all {
		if m.peer == p && m.transfer == transfer {
			m.free()
		}
	}
}

// consumed frees the credit of an eager message. Credit usually goes back with eager messages in the
// other direction; only a lot of it is worth a message of its own.
func (p *Peer) consumed(size int) {
	p.held -= size + overhead
	if p.owed += size + overhead; p.owed >= window/2 {
		p.sendCredit()
	}
}

func (p *Peer) sendCredit() { p.send(about(kindCredit, p.repay()), nil) }

func (p *Peer) repay() uint64 {
	owed := p.owed
	p.owed = 0
	return uint64(owed)
}
