package match

import (
	"fmt"
	"slices"
	"time"

	"github.com/tutti-go/tutti/internal/engine"
	"github.com/tutti-go/tutti/transport"
)

// Config is what a matcher needs from its rank. Ranks here are those of the whole job.
type Config struct {
	Rank     int
	HostName func(rank int) string
	Engine   *engine.Engine
	Memory   *transport.Registry

	// EagerLimit, if not 0, replaces the size above which messages are announced.
	EagerLimit int

	// OnWait is told of each wait that has lasted a while, and returns when to be told again.
	OnWait func(Wait) time.Duration

	// These report, with the engine's lock held, that this rank has broken a channel, and that a
	// lane has ended.
	OnBreak   func(context uint64, err error)
	OnLaneEnd func(peer int, err error)
}

// A Matcher holds the channels of one rank.
type Matcher struct {
	config   Config
	engine   *engine.Engine
	channels map[uint64]*Channel
	recent   *Channel // saves most lookups
	inboxes  map[int]*inbox
	gone     map[int]departure
	deaths   []int     // in the order of the news
	epitaphs []epitaph // of the latest broken channels that have closed
	transfer uint64    // the last identifier given to an announced message

	// Scratch, so that arguments passed through the lanes' interface stay off the heap.
	data    [1][]byte
	control []byte
	segment [1]transport.Segment
}

// An epitaph tells ranks that come late what broke a channel, so that they do not blame this one for closing it.
type epitaph struct {
	context uint64
	cause   []byte
}

const maxEpitaphs = 256

// A departure is why a rank is no longer in the job.
type departure struct {
	err  error
	dead bool
}

// New returns a matcher, to be made the engine's handler.
func New(config Config) *Matcher {
	return &Matcher{
		config: config, engine: config.Engine,
		channels: make(map[uint64]*Channel), inboxes: make(map[int]*inbox), gone: make(map[int]departure),
	}
}

func (m *Matcher) channel(context uint64) *Channel {
	if m.recent == nil || m.recent.context != context {
		m.recent = m.channels[context]
	}
	return m.recent
}

// IsOpen reports whether a channel has been opened and not closed. It takes the engine's lock.
func (m *Matcher) IsOpen(context uint64) bool {
	m.engine.Lock()
	defer m.engine.Unlock()
	return m.channels[context] != nil
}

// send sends a message. A lane that refuses it has ended, which the engine reports.
func (m *Matcher) send(to int, context uint64, h transport.Header, data []byte) {
	h.Context, m.data[0] = context, data
	_ = m.engine.Lane(to).Send(h, m.data[:])
	m.data[0] = nil
}

// Receive implements [transport.Sink].
func (m *Matcher) Receive(from int, h *transport.Header, size int) ([]byte, transport.Completion) {
	c := m.channel(h.Context)
	if c == nil {
		// Every rank opens a channel before any can use it, so this one has been closed.
		if h.Kind == kindEager || h.Kind == kindAnnounce || h.Kind == kindInvite || h.Kind == kindWatch {
			var cause []byte
			if i := slices.IndexFunc(m.epitaphs, func(e epitaph) bool { return e.context == h.Context }); i >= 0 {
				cause = m.epitaphs[i].cause
			}
			m.send(from, h.Context, about(kindEnded, 0), cause)
		}
		return nil, nil
	}
	p := c.peer(from)
	switch {
	case c.Err() != nil:
		return nil, nil
	case h.Kind == kindEager:
		return p.receiveEager(h, size)
	case size > maxControl:
		p.violated(fmt.Errorf("a control message of %d bytes", size))
		return nil, nil
	case size == 0:
		p.handle(h, nil)
		return nil, nil
	}
	in := m.inboxes[from]
	if in == nil {
		in = new(inbox)
		m.inboxes[from] = in
	}
	in.peer, in.header, in.data = p, h, append(in.data[:0], make([]byte, size)...)
	return in.data, in
}

// An inbox collects the data of a control message.
type inbox struct {
	peer   *Peer
	header *transport.Header
	data   []byte
}

func (in *inbox) Complete(err error) {
	p := in.peer
	if in.peer = nil; err == nil && p.channel.Err() == nil {
		p.handle(in.header, in.data)
	}
}

// Ended implements [engine.Handler].
func (m *Matcher) Ended(peer int, err error) { m.config.OnLaneEnd(peer, err) }

// Left fails whatever waits, now or later, for a rank that will send no more.
// The engine's lock must be held.
func (m *Matcher) Left(rank int, err error) {
	if _, known := m.gone[rank]; known {
		return
	}
	m.gone[rank] = departure{err: err}
	for _, c := range m.channels {
		if p := c.peers[rank]; p != nil {
			p.left(err)
		}
	}
}

// Died breaks every channel, present and future, that has the rank. The engine's lock must be held.
func (m *Matcher) Died(rank int, err error) {
	if m.gone[rank].dead {
		return
	}
	m.gone[rank], m.deaths = departure{err: err, dead: true}, append(m.deaths, rank)
	for _, c := range m.channels {
		c.checkDeaths()
	}
	m.engine.Cut(rank, fmt.Errorf("%w: %w", transport.ErrLost, err)) // so that the lane's users ask their channel why
}

// Broke breaks a channel for a cause that another rank found. The engine's lock must be held.
func (m *Matcher) Broke(context uint64, err error) {
	if c := m.channel(context); c != nil {
		c.end(err)
	}
}
