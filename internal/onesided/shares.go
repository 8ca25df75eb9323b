package onesided

import (
	"sync/atomic"

	"github.com/tutti-go/tutti/internal/raw"
)

// A kernel's atomics on host memory are not atomic with respect to the CPU's, or to another GPU's. So on
// a device each signal also has a share for every rank of the local team, to which only that rank's
// kernels add. Its value is the sum of them all. The shares follow the signals in their memory.

// sharesEach returns how many shares a signal has. A rank without local peers does without, since a
// second word makes a waiting kernel a microsecond slower.
func (c *Config) sharesEach() int {
	if c.Join == nil || c.Signals == 0 || len(c.Local) == 1 {
		return 0
	}
	return len(c.Local)
}

// shared returns what kernels have added to one of the program's signals by their own stores.
func (c *Context) shared(id int) uint64 {
	s := c.session
	if len(s.shares) == 0 {
		return 0
	}
	return sum(s.shares[(c.firstSignal+id)*len(s.local):][:len(s.local)])
}

func sum(words []atomic.Uint64) (total uint64) {
	for i := range words {
		total += words[i].Load()
	}
	return total
}

// A SignalLayout is where a context's signals lie in the memory of any rank's, in words.
type SignalLayout struct {
	First, Count int
	FirstShare   int
	SharesEach   int
	Mine         int // which of a signal's shares is this rank's
}

// SignalLayout returns the context's.
func (c *Context) SignalLayout() SignalLayout {
	s, each := c.session, c.session.config.sharesEach()
	return SignalLayout{c.firstSignal, s.config.Signals, len(s.signals) + c.firstSignal*each, each, c.hub.channel.Rank() - s.local[0]}
}

// SignalsOf returns the memory of all signals of a rank of the local team.
func (s *Session) SignalsOf(rank int) ([]byte, error) {
	memory, err := View{s.signalWindow, raw.Shape(s.signalWindow.memory.Len())}.Peer(rank)
	if err != nil {
		return nil, err
	}
	return memory.Bytes(), nil
}

// Rouse wakes the waits for signals, as a kernel cannot, if the shares have changed. It takes what it
// returned the last time. Only the session's guest may call it.
func (s *Session) Rouse(last uint64) uint64 {
	if s.readers.Load() == 0 {
		return last
	}
	now := sum(s.shares)
	if now != last {
		s.hub.engine.Stir()
	}
	return now
}
