package match

import "errors"

// Both sides of a collective know that a long part is to come. So it is not announced: its receiver
// invites it, with the key of its buffer, which saves a trip. Long sends and invitations pair in order,
// in queues of their own.

// invited marks the identifier of a transfer that the receiver has chosen.
const invited = 1 << 63

// invite starts the receive of a long part.
func (r *Request) invite(p *Peer) {
	m := p.channel.matcher
	m.transfer++
	r.peer = p
	if r.expose(m.transfer | invited) {
		p.send(r.envelope.header(kindInvite, r.transfer), m.control)
	}
}

// awaitInvitation starts the send of a long part.
func (r *Request) awaitInvitation(p *Peer) {
	q := &p.channel.queues[longParts]
	r.peer = p
	for m := range q.early.all {
		if m.peer == p {
			m.link.remove()
			r.follow(m.envelope, m.transfer, m.data)
			m.free()
			return
		}
	}
	p.channel.watch(p.rank)
	r.stage = posted
	q.posted.push(&r.link, r)
}

func (p *Peer) receiveInvitation(e envelope, transfer uint64, key []byte) {
	if transfer&invited == 0 || len(key) > maxOffer || !e.collective() {
		p.violated(errors.New("a malformed invitation"))
		return
	}
	q := &p.channel.queues[longParts]
	for r := range q.posted.all {
		if r.peer == p {
			r.link.remove()
			r.follow(e, transfer, key)
			return
		}
	}
	m := newOffer(p, e, 0, transfer, key)
	q.early.push(&m.link, m)
	p.compare(e.stamp())
}

// follow pairs the send of a long part with its invitation.
func (r *Request) follow(e envelope, transfer uint64, key []byte) {
	p, c := r.peer, r.channel
	r.stage, r.transfer = announced, transfer
	p.transfers.push(&r.link, r)
	if e != r.envelope {
		c.fail(c.disagreement(r.envelope.stamp(), p.rank, e.stamp()))
	} else {
		r.deliver(key, 0)
	}
}

// startLong starts the send or receive of a part, if that is long, and reports whether it is.
func (c *Channel) startLong(r *Request, buffer []byte, rank int, e envelope, start func(*Request, *Peer)) bool {
	p := c.peer(c.members[rank])
	if len(buffer) <= p.eagerLimit {
		return false
	}
	if r.start(c, e, buffer); c.Err() != nil {
		r.finish(c.Err())
	} else if p.Gone() {
		r.finish(p.Err())
	} else {
		start(r, p)
	}
	return true
}
