package onesided

import (
	"context"

	"github.com/tutti-go/tutti/internal/raw"
	"github.com/tutti-go/tutti/transport"
)

// A route is the way that a context's last put took. Finding and checking that is most of what a
// short put to mapped memory costs, and the next one often goes the same way.
type route struct {
	peer          int
	window        *Window
	lane          transport.Lane
	data, signals *transport.Remote
}

// remember notes the route of a put that its lane has taken. The lock must be held.
func (c *Context) remember(peer, rail int, lane transport.Lane, w *Window) {
	if rail != mainRail || w == nil || w.hub != c.hub {
		return
	}
	data, err := w.remote(rail, peer)
	if signals, other := c.session.signalWindow.remote(rail, peer); err == nil && other == nil {
		c.route = route{peer, w, lane, data, signals}
	}
}

// forgetRoutes drops the routes to a window, which would keep its memory alive. The lock must be held.
func (h *Hub) forgetRoutes(w *Window) {
	for s := range h.sessions {
		for _, c := range s.contexts {
			if c.route.window == w {
				c.route = route{}
			}
		}
	}
}

// PutAgain starts a put of one run of host memory, with at most one signal and one counter, if that takes
// the last one's route and nothing is amiss. Otherwise it does nothing and returns false, and
// [Context.Start] is to do the put or say what is wrong.
func (c *Context) PutAgain(ctx context.Context, peer int, local *raw.Buffer, remote *View, then []Action) bool {
	bytes, offset, block, plain := raw.Plain(local, &remote.shape)
	if !plain || block != nil || c == nil || c.hub == nil || c.needsRoom() || ctx.Err() != nil {
		return false
	}
	var signal, counter *Action
	for i := range then {
		switch a := &then[i]; {
		case a.kind == addSignal && signal == nil && uint(a.id) < uint(c.session.config.Signals):
			signal = a
		case a.kind == incCounter && counter == nil && uint(a.id) < uint(c.session.config.Counters):
			counter = a
		default:
			return false
		}
	}

	h, r := c.hub, &c.route
	h.engine.Lock()
	started := r.window != nil && r.window == remote.window && r.peer == peer && !r.window.released && c.held == nil && c.session.Err() == nil
	if started {
		var last transport.Signal
		if last.Stream = c.stream; signal != nil {
			last.Word.Remote, last.Word.Offset, last.Add = r.signals, 8*(c.firstSignal+signal.id), signal.n
		}
		o := c.newOp(peer, r.lane)
		if counter != nil {
			o.counters = append(o.counters, c.firstCounter+counter.id)
		}
		s := &h.one[0]
		s.Local, s.Remote, s.Offset = bytes, r.data, offset
		c.count(peer)
		started = o.started(r.lane.Put(h.one[:], last, o)) == nil // a second try can at worst store the same bytes
		s.Local = nil
	}
	h.engine.Unlock()
	return started
}
