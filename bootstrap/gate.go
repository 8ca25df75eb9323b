package bootstrap

import (
	"container/list"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/fdlimit"
)

const (
	// maxPending bounds the handshakes in progress at one listener. One more pushes out the
	// oldest, so silent strangers cannot fill the places; a rank that is pushed out dials again.
	maxPending = 256

	// handshakeTimeout is how long a dialer has to prove itself.
	handshakeTimeout = 10 * time.Second
)

// A gate accepts connections and passes on those that prove the job's secret.
type gate struct {
	listener net.Listener
	id       identity
	admit    func(rank int, conn net.Conn)
	starved  func(waited time.Duration, err error) // may be nil
	done     chan struct{}
	wg       sync.WaitGroup

	mu      sync.Mutex
	pending list.List // of net.Conn, oldest first
	closed  bool
}

// openGate takes over l. It calls admit on a goroutine of its own for each connection, and
// starved again and again while it cannot accept one.
func openGate(l net.Listener, id identity, admit func(rank int, conn net.Conn), starved func(time.Duration, error)) *gate {
	g := &gate{listener: l, id: id, admit: admit, starved: starved, done: make(chan struct{})}
	g.wg.Go(g.accept)
	return g
}

func (g *gate) accept() {
	var failingSince time.Time
	for {
		conn, err := g.listener.Accept()
		switch {
		case err == nil:
			g.screen(conn)
			failingSince = time.Time{}
			continue
		case errors.Is(err, net.ErrClosed):
			return
		case failingSince.IsZero():
			slog.Warn("tutti: cannot accept a connection, and will keep trying", "error", fdlimit.Explain(err))
			failingSince = time.Now()
		case g.starved != nil:
			g.starved(time.Since(failingSince), fdlimit.Explain(err))
		}
		select {
		case <-g.done:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (g *gate) screen(conn net.Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		conn.Close()
		return
	}
	if g.pending.Len() >= maxPending {
		g.pending.Remove(g.pending.Front()).(net.Conn).Close()
	}
	place := g.pending.PushBack(conn)
	g.wg.Go(func() {
		_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only if closed, as then does the rest
		rank, admitted, err := g.id.admit(conn)
		g.mu.Lock()
		g.pending.Remove(place)
		g.mu.Unlock()
		if err != nil || conn.SetDeadline(time.Time{}) != nil {
			conn.Close()
			return
		}
		g.admit(rank, admitted)
	})
}

// shut stops listening and drops the handshakes in progress.
func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.closed = true
	close(g.done)
	g.listener.Close()
	for e := g.pending.Front(); e != nil; e = e.Next() {
		e.Value.(net.Conn).Close()
	}
}

// Close shuts the gate and waits for every call of admit to return.
func (g *gate) Close() error {
	g.shut()
	g.wg.Wait()
	return nil
}
