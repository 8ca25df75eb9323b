package member

import (
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A site is a rank whose connections a test can disturb. Sites live in a bubble of package synctest.
type site struct {
	*Overlay
	rank int
	all  []*site

	// connect stands for the end of the handshake: near is the dialer's side, and admit gives the
	// other to the listener. Nil lets the call through.
	connect func(ctx context.Context, near net.Conn, admit func()) error

	mu      sync.Mutex
	admit   func(int, net.Conn) // nil once it no longer listens
	lag     time.Duration       // of every write
	conns   []net.Conn
	notices []Notice
}

// openSites returns ranks of one host that know each other, and have no links yet.
func openSites(t *testing.T, n int) []*site {
	sites, peers := make([]*site, n), make([]Peer, n)
	for rank := range sites {
		s := &site{rank: rank, all: sites}
		var err error
		s.Overlay, err = Listen(s, rank, time.Minute)
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		s.Deliver(func(_ int, n Notice) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.notices = append(s.notices, n)
		})
		sites[rank], peers[rank] = s, Peer{Address: s.Address()}
	}
	for _, s := range sites {
		s.Learn(peers)
	}
	return sites
}

type closer func()

func (c closer) Close() error { c(); return nil }

func (s *site) Listen(_ string, admit func(int, net.Conn)) (string, io.Closer, error) {
	s.admit = admit
	return strconv.Itoa(s.rank), closer(s.stopListening), nil
}

func (s *site) stopListening() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admit = nil
}

func (s *site) Dial(ctx context.Context, peer int, _ string) (net.Conn, error) {
	other := s.all[peer]
	other.mu.Lock()
	admit := other.admit
	other.mu.Unlock()
	if admit == nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	near, far = s.own(near), other.own(far)
	if s.connect == nil {
		admit(s.rank, far)
		return near, nil
	}
	return near, s.connect(ctx, near, func() { admit(s.rank, far) })
}

func (s *site) own(conn net.Conn) net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, conn)
	return laggard{conn, s}
}

type laggard struct {
	net.Conn
	site *site
}

func (l laggard) Write(b []byte) (int, error) {
	l.site.mu.Lock()
	lag := l.site.lag
	l.site.mu.Unlock()
	time.Sleep(lag)
	return l.Conn.Write(b)
}

func (s *site) slowDown(lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lag = lag
}

// hangUp does to the rank's sockets what the end of its process would.
func (s *site) hangUp() {
	s.stopListening()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
}

// heard returns all that is delivered to the rank, once nothing more happens.
func (s *site) heard() []Notice {
	time.Sleep(time.Hour)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notices)
}
