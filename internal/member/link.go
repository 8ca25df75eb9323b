package member

import (
	"net"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/wire"
)

const maxNotice = 16 << 20 // a proposal lists all ranks

// A link is a control connection, or one that is being dialled. Sending only queues, so no neighbour
// holds up the news to others.
//
// A handshake ends on one side before it does on the other, and a rank that leaves in between hangs up
// on a peer that already has the link. So the dialer says hello and the listener answers, and only a
// rank that has been heard on a link owes a farewell there.
type link struct {
	dialled     bool
	peerTimeout time.Duration
	opened      chan struct{} // closed when the peer has been heard, or never will be

	mu      sync.Mutex
	conn    net.Conn // set once
	changed sync.Cond
	queued  []byte
	flushes []chan struct{} // to close when that has been written
	writing bool
	heard   bool
	unsure  []Notice // the letters sent before that, which another link may have to carry
	ending  bool
}

func newLink(dialled bool, peerTimeout time.Duration) *link {
	l := &link{dialled: dialled, peerTimeout: peerTimeout, opened: make(chan struct{})}
	l.changed.L = &l.mu
	if dialled {
		l.send(Notice{Hello: true})
	}
	return l
}

func (l *link) attach(conn net.Conn) {
	plain := conn
	if encrypted, ok := conn.(interface{ NetConn() net.Conn }); ok {
		plain = encrypted.NetConn()
	}
	if tcp, ok := plain.(*net.TCPConn); ok {
		// Probes start after a quarter of the timeout and fill the rest of it. A system that lacks
		// an option keeps its own timing, which is slower but still ends.
		const probes = 3
		interval := max(l.peerTimeout/(probes+1), time.Second)
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: probes})
		setUserTimeout(tcp, l.peerTimeout)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn = conn
	l.hurry()
}

// open receives the peer's first notice.
func (l *link) open() (Notice, error) {
	defer close(l.opened)
	n, err := l.receive()
	if err != nil {
		return n, err
	}
	if !l.dialled {
		l.send(Notice{Hello: true})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard, l.unsure = true, nil
	return n, nil
}

// doubtful returns the letters that the peer may not have got.
func (l *link) doubtful() []Notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unsure
}

func (l *link) receive() (n Notice, err error) {
	if err = wire.Read(l.conn, &n, maxNotice); err == nil {
		err = n.check()
	}
	return n, err
}

func (l *link) send(n Notice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued = append(l.queued, wire.Encode(n)...)
	if n.Letter != nil && !l.heard {
		l.unsure = append(l.unsure, n)
	}
	l.changed.Signal()
}

// flush returns a channel that is closed when what is queued has been written, or nil if that is not
// worth waiting for.
func (l *link) flush() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil || l.ending || len(l.queued) == 0 && !l.writing {
		return nil
	}
	written := make(chan struct{})
	l.flushes = append(l.flushes, written)
	l.changed.Signal()
	return written
}

// leave closes the link after a farewell.
func (l *link) leave() {
	l.send(Notice{Farewell: true})
	l.end()
}

// cut closes the link at once.
func (l *link) cut() {
	l.conn.Close()
	l.end()
}

func (l *link) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ending = true
	l.hurry()
	l.changed.Signal()
}

// hurry bounds the wait for a neighbour that has let its socket fill up. The time also runs while this
// process waits for a processor, and a farewell that misses it makes a death, so it is generous.
func (l *link) hurry() {
	if l.ending && l.conn != nil {
		_ = l.conn.SetWriteDeadline(time.Now().Add(max(l.peerTimeout, time.Second))) // fails only if closed
	}
}

// write sends what is queued until the link ends. It ignores errors: a neighbour that is gone may
// have said farewell first, and only the reader can tell.
func (l *link) write() {
	defer l.conn.Close()
	for ending := false; !ending; {
		l.mu.Lock()
		l.writing = false
		for len(l.queued) == 0 && len(l.flushes) == 0 && !l.ending {
			l.changed.Wait()
		}
		batch, flushes := l.queued, l.flushes
		l.queued, l.flushes, l.writing, ending = nil, nil, true, l.ending
		l.mu.Unlock()
		if len(batch) > 0 {
			_, _ = l.conn.Write(batch)
		}
		for _, written := range flushes {
			close(written)
		}
	}
}
