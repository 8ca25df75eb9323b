package member

import (
	"net"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/wire"
)

const (
	maxNotice = 16 << 20 // a proposal lists all ranks

	// farewellTimeout bounds the wait for a neighbour that has let its socket fill up.
	farewellTimeout = time.Second
)

// A link is a control connection, or one that is being dialled. Sending only queues, so no neighbour
// holds up the news to others.
type link struct {
	mu      sync.Mutex
	conn    net.Conn // set once
	changed sync.Cond
	queued  []byte
	ending  bool
}

func newLink() *link {
	l := new(link)
	l.changed.L = &l.mu
	return l
}

func (l *link) attach(conn net.Conn, peerTimeout time.Duration) {
	plain := conn
	if encrypted, ok := conn.(interface{ NetConn() net.Conn }); ok {
		plain = encrypted.NetConn()
	}
	if tcp, ok := plain.(*net.TCPConn); ok {
		// Probes start after a quarter of the timeout and fill the rest of it. A system that lacks
		// an option keeps its own timing, which is slower but still ends.
		const probes = 3
		interval := max(peerTimeout/(probes+1), time.Second)
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: probes})
		setUserTimeout(tcp, peerTimeout)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn = conn
	l.hurry()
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
	l.changed.Signal()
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

func (l *link) hurry() {
	if l.ending && l.conn != nil {
		_ = l.conn.SetWriteDeadline(time.Now().Add(farewellTimeout)) // fails only if closed
	}
}

// write sends what is queued until the link ends. It ignores errors: a neighbour that is gone may
// have said farewell first, and only the reader can tell.
func (l *link) write() {
	defer l.conn.Close()
	for ending := false; !ending; {
		l.mu.Lock()
		for len(l.queued) == 0 && !l.ending {
			l.changed.Wait()
		}
		batch := l.queued
		l.queued, ending = nil, l.ending
		l.mu.Unlock()
		_, _ = l.conn.Write(batch)
	}
}
