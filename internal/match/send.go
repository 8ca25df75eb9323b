package match

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/transport"
)

// Send starts to send one of the program's messages; what describes its elements.
func (c *Channel) Send(r *Request, data []byte, to, tag int, what call.Call) {
	c.lock()
	defer c.unlock()
	c.send(r, data, to, envelope{tag: int32(tag), call: what})
}

// SendPart starts to send a message of a collective.
func (c *Channel) SendPart(r *Request, data []byte, to int, stamp call.Stamp) {
	c.lock()
	defer c.unlock()
	c.record(stamp)
	c.send(r, data, to, stamped(stamp))
}

func (c *Channel) send(r *Request, data []byte, to int, e envelope) {
	r.start(c, e, data)
	if err := c.Err(); err != nil {
		r.finish(err)
		return
	}
	p := c.peer(c.members[to])
	switch cost := len(data) + overhead; {
	case p.Gone():
		r.finish(p.Err())
	case len(data) <= p.eagerLimit && cost <= p.credit:
		p.credit -= cost
		p.send(e.header(kindEager, p.repay()), data)
		r.finish(nil)
	default:
		m := c.matcher
		m.transfer++
		r.peer, r.stage, r.transfer = p, announced, m.transfer
		p.transfers.push(&r.link, r)
		m.control = binary.LittleEndian.AppendUint64(m.control[:0], uint64(len(data)))
		p.send(e.header(kindAnnounce, r.transfer), m.control)
	}
}

// put sends the data of an announced message into the buffer that the key names.
func (r *Request) put(key []byte) {
	p := r.peer
	c, lane := p.channel, p.lane()
	r.stage = putting
	var (
		inPlace bool
		err     error
	)
	if r.remote, err = lane.Unpack(key); err == nil {
		notice := about(kindLanded, r.transfer)
		notice.Context = c.context
		list := c.matcher.segment[:]
		list[0] = transport.Segment{Local: r.buffer, Remote: &r.remote}
		inPlace, err = lane.Put(list, transport.Signal{Notice: notice}, r)
		list[0] = transport.Segment{}
	}
	switch {
	case inPlace:
		r.finish(nil)
	case err != nil && !errors.Is(err, transport.ErrStale): // the receiver has given up, and will say why
		c.fail(c.Blame(c.rank, fmt.Errorf("it could not send to rank %d: %w", p.rank, err)))
	}
}
