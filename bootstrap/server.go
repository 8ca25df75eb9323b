package bootstrap

import (
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/fdlimit"
	"github.com/tutti-go/tutti/internal/wire"
)

// A request is a message from a rank to the server. It has one field set.
type request struct {
	Size  int     `json:",omitempty"` // the first message: the size of the job that it joins
	Card  *[]byte `json:",omitempty"` // its part of an exchange
	Quit  string  `json:",omitempty"` // why it stops waiting
	Blame *int    `json:",omitempty"` // the rank whose failure it has run into
}

// A reply answers any request but a blame.
type reply struct {
	Job   jobID    `json:",omitzero"`
	Cards [][]byte `json:",omitempty"`
	Error string   `json:",omitempty"`
}

const (
	maxRequest = 64 << 10
	maxReply   = 1 << 30

	// lastWords is how long one side waits for the other's final message.
	lastWords = time.Second
)

// A Server is the rendezvous of one job. Its ranks may join any number of times, one after another.
type Server struct {
	size    int
	secret  string
	oneShot bool // stop listening once all have joined, which frees the port for the next Join
	gate    *gate

	mu      sync.Mutex
	forming *meeting        // the one that newcomers join, if any
	latest  []*guest        // by rank
	guests  map[*guest]bool // all that are connected
	exits   map[int]string  // how each ended rank did
	closed  bool
}

// Serve starts the rendezvous for a job of the given size on this host, with a fresh secret.
func Serve(size int) (*Server, error) {
	if size < 1 || size > maxRanks {
		return nil, fmt.Errorf("a job of %d ranks: want 1 to %d", size, maxRanks)
	}
	l, err := listenLoopback()
	if err != nil {
		return nil, fmt.Errorf("start the rendezvous: %w", fdlimit.Explain(err))
	}
	return serve(l, size, rand.Text(), false), nil
}

func serve(l net.Listener, size int, secret string, oneShot bool) *Server {
	s := &Server{
		size: size, secret: secret, oneShot: oneShot,
		latest: make([]*guest, size), guests: map[*guest]bool{}, exits: map[int]string{},
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate = openGate(l, identity{secret: secret, rank: rendezvousRank}, s.host)
	return s
}

// Env returns the variables, as NAME=value, that make a process the given rank of the job.
func (s *Server) Env(rank int) []string {
	return []string{
		envRank + "=" + strconv.Itoa(rank),
		envSize + "=" + strconv.Itoa(s.size),
		envAddr + "=" + s.gate.listener.Addr().String(),
		envToken + "=" + s.secret,
		envLauncher + "=1",
	}
}

// Exited records that a rank's process has ended, as in "exited with status 3", and fails the ranks
// that wait for it to join. It returns the rank whose failure that one had run into, or -1.
func (s *Server) Exited(rank int, how string) (blames int) {
	s.mu.Lock()
	s.exits[rank] = how
	if s.forming != nil {
		s.failForExits(s.forming)
	}
	g := s.latest[rank]
	s.mu.Unlock()
	if g == nil {
		return -1
	}

	select {
	case <-g.gone: // all that it said has been read
	case <-time.After(lastWords):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return g.blames
}

// Close stops the server once its last replies are on their way.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	for g := range s.guests {
		g.dismiss()
	}
	s.mu.Unlock()
	return s.gate.Close()
}

// host serves one rank until it hangs up.
func (s *Server) host(rank int, conn net.Conn) {
	g := newGuest(rank, conn)
	var writer sync.WaitGroup
	writer.Go(g.write)
	defer writer.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.guests[g] = true
	for !s.closed {
		var r request
		s.mu.Unlock()
		err := wire.Read(conn, &r, maxRequest)
		s.mu.Lock()
		if err != nil {
			break
		}
		s.handle(g, r)
	}
	if g.meeting != nil {
		g.meeting.fail(rank, fmt.Sprintf("rank %d left during start-up", rank))
	}
	delete(s.guests, g)
	g.dismiss()
	close(g.gone)
}

func (s *Server) handle(g *guest, r request) {
	switch {
	case g.meeting == nil:
		s.seat(g, r.Size)
	case r.Card != nil:
		g.meeting.deposit(g, *r.Card)
	case r.Quit != "":
		g.meeting.quit(g, r.Quit)
	case r.Blame != nil && g.blames < 0 && *r.Blame != g.rank && 0 <= *r.Blame && *r.Blame < s.size:
		g.blames = *r.Blame
	}
}

// seat adds a newcomer to the meeting that is forming, or turns it away.
func (s *Server) seat(g *guest, size int) {
	if s.forming == nil {
		s.forming = newMeeting(s.size)
	}
	m := s.forming
	refusal := ""
	switch {
	case size != s.size || g.rank < 0 || g.rank >= s.size:
		refusal = fmt.Sprintf("sizes differ: rank %d has %s=%d, but the job has %d ranks", g.rank, envSize, size, s.size)
	case m.guests[g.rank] != nil && m.failure == "":
		refusal = fmt.Sprintf("rank %d is given twice: another process has joined with that %s", g.rank, envRank)
	case m.guests[g.rank] != nil: // it tries again after a failure
		m = newMeeting(s.size)
		s.forming = m
	}
	if refusal != "" {
		m.refusal = refusal
		g.tell(reply{Error: refusal})
		return
	}
	m.seat(g)
	s.latest[g.rank] = g
	s.failForExits(m)
	if m.seated == s.size {
		s.forming = nil
		if s.oneShot {
			s.gate.shut()
		}
	}
}

func (s *Server) failForExits(m *meeting) {
	for rank, how := range s.exits {
		m.fail(rank, fmt.Sprintf("rank %d %s before the job had started", rank, how))
	}
}
