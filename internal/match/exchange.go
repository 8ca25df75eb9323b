package match

import (
	"context"

	"github.com/tutti-go/tutti/internal/call"
)

// A Side is the sending or the receiving of one of the program's messages.
type Side struct {
	Data      []byte
	What      call.Call // describes the elements of Data
	Peer, Tag int

	// For a receive, as in [Request]. Peer and Tag then change to those of the message that it took.
	Stretch *Stretch
	Count   int
}

// Exchange receives in and sends out, either of which may be nil, and waits for both. It takes the lock
// once, unless a wait is long.
func (c *Channel) Exchange(ctx context.Context, in, out *Side) (err error) {
	m := c.matcher
	var send *Request
	c.lock()
	if out != nil && (c.Err() != nil || !c.peer(c.members[out.Peer]).sendEager(out.Data, int32(out.Tag), out.What)) {
		send = m.newRequest()
		c.send(send, out.Data, out.Peer, envelope{tag: int32(out.Tag), call: out.What})
	}
	if in != nil {
		r := m.newRequest()
		if in.Stretch != nil {
			r.Stretch = *in.Stretch
		}
		c.receive(r, in.Data, in.Peer, envelope{tag: int32(in.Tag), call: in.What})
		err = m.await(ctx, r)
		if in.Stretch != nil {
			*in.Stretch, r.Stretch = r.Stretch, Stretch{}
		}
		in.Peer, in.Tag, in.Count = r.Source, r.Tag, r.Count
		m.recycle(r)
	}
	if send != nil {
		if sendErr := m.await(ctx, send); err == nil {
			err = sendErr
		}
		m.recycle(send)
	}
	c.unlock()
	return err
}

// await is [Request.Wait] for a caller that holds the lock.
func (m *Matcher) await(ctx context.Context, r *Request) error {
	if m.engine.Linger(&r.done) {
		return r.err
	}
	m.engine.Unlock()
	defer m.engine.Lock()
	return r.waitLong(ctx)
}

func (m *Matcher) newRequest() *Request {
	if len(m.spare) == 0 {
		return new(Request)
	}
	r := m.spare[len(m.spare)-1]
	m.spare = m.spare[:len(m.spare)-1]
	return r
}

func (m *Matcher) recycle(r *Request) {
	r.channel, r.peer = nil, nil // or a closed channel could not be collected
	m.spare = append(m.spare, r)
}
