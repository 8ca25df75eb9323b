package launch

import (
	"cmp"
	"encoding/gob"
	"net/netip"
	"sync"
	"syscall"

	"github.com/tutti-go/tutti/internal/launch/binding"
	"github.com/tutti-go/tutti/internal/launch/cache"
	"github.com/tutti-go/tutti/internal/launch/keeper"
	"github.com/tutti-go/tutti/internal/launch/mux"
)

// A launcher and its agent talk on stream 0 of their connection, in gob, because arguments need not be
// UTF-8. Both are built from the same source, so there are no versions.
//
//	agent    → greeting
//	launcher → setup    agent → verdict
//	launcher → offer    agent → verdict, and another after the program if it wants that
//	launcher → orders   agent → events
//
// An offer is repeated until one is accepted.

type greeting struct {
	Arrival netip.Addr // at which ssh reached the host, if other hosts might use that
}

type setup struct {
	Ranks     int
	BindTo    binding.Unit
	Args, Env []string
	Dir       string
	DirNeeded bool     // otherwise a host that lacks Dir uses the directory of the login
	Peers     []string // addresses or names of the job's hosts; none if this is the only one
}

type offer struct {
	Name      string    // argv[0]
	Installed bool      // a program of that name on the host comes first
	Path      string    // on the launcher's host, which this one may share
	Key       cache.Key // zero if the launcher has nothing to send
	Contents  mux.ID
}

type verdict struct {
	Wanted     bool // send the program
	Failure    *failure
	Unloadable bool // the failure is for want of a library
}

// An order has at most one of Start, Signal and Sweep set.
type order struct {
	Start  *startOrder
	Signal *portableSignal
	Sweep  bool
	Window window // of the launcher's terminal at this moment

	sent chan struct{} // closed once the order has left the launcher, if not nil
}

type startOrder struct {
	Rank, Index    int
	Env            []string
	Stdin          mux.ID // 0 for none
	Stdout, Stderr outlet
}

type outlet struct {
	Stream   mux.ID
	Terminal bool
}

// An event has one field set.
type event struct {
	Exit   *exitEvent
	Tunnel mux.ID // a connection for the rendezvous
}

type exitEvent struct {
	Rank, Code int
	Signal     portableSignal
	Failure    *failure
}

func newExitEvent(e exit) *exitEvent {
	event := &exitEvent{Rank: e.rank, Code: e.Code, Signal: portable(e.Signal)}
	if e.Err != nil {
		event.Failure = &failure{e.status(), e.Err.Error()}
	}
	return event
}

func (e *exitEvent) exit() keeper.Exit {
	return keeper.Exit{Code: e.Code, Signal: e.Signal.local(), Err: e.Failure.err()}
}

// A failure is an error with its exit status. Nil stands for no error.
type failure struct {
	Status int
	Text   string
}

func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{Status(err), err.Error()}
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	return errorf(f.Status, "%s", f.Text)
}

// A portableSignal goes by its name where that is known, since systems number signals differently.
type portableSignal struct {
	Name   string
	Number syscall.Signal
}

func portable(sig syscall.Signal) portableSignal { return portableSignal{signalName(sig), sig} }

func (p portableSignal) local() syscall.Signal { return cmp.Or(signalNumber(p.Name), p.Number) }

// A link is either end of the connection. Any goroutines may send while one receives.
type link struct {
	*mux.Session
	decoder *gob.Decoder

	mu      sync.Mutex
	encoder *gob.Encoder
}

func newLink(s *mux.Session) *link {
	return &link{Session: s, decoder: gob.NewDecoder(s.Stream(0)), encoder: gob.NewEncoder(s.Stream(0))}
}

func (l *link) send(message any) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.encoder.Encode(message)
}

func (l *link) receive(message any) error { return l.decoder.Decode(message) }
