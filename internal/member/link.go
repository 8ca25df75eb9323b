package member

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/wire"
)

const (
	maxNotice = 64 << 10

	// farewellTimeout bounds the wait for a neighbour that has let its socket fill up.
	farewellTimeout = time.Second
)

// A link is a control connection. Sending only queues, so no neighbour holds up the news to others.
type link struct {
	conn net.Conn

	mu      sync.Mutex
	changed sync.Cond
	queued  []byte
	ending  bool
}

func newLink(conn net.Conn, peerTimeout time.Duration) *link {
	if tcp, ok := conn.(*net.TCPConn); ok {
		// Probes start after a quarter of the timeout and fill the rest of it. A system that lacks
		// an option keeps its own timing, which is slower but still ends.
		const probes = 3
		interval := max(peerTimeout/(probes+1), time.Second)
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: probes})
		setUserTimeout(tcp, peerTimeout)
	}
	l := &link{conn: conn}
	l.changed.L = &l.mu
	return l
}

func (l *link) receive(size int) (Notice, error) {
	var n Notice
	if err := wire.Read(l.conn, &n, maxNotice); err != nil {
		return n, err
	}
	if n.Died == nil && n.Broke == nil && !n.Farewell || n.Died != nil && (n.Died.Rank < 0 || n.Died.Rank >= size) {
		return n, errors.New("it sent a notice that makes no sense")
	}
	return n, nil
}

func (l *link) send(n Notice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued = append(l.queued, wire.Encode(n)...)
	l.changed.Signal()
}

// leave closes the link after a farewell.
func (l *link) leave() {
	_ = l.conn.SetWriteDeadline(time.Now().Add(farewellTimeout)) // fails only if closed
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
	l.changed.Signal()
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
