package group

import (
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/call"
)

// A vigil looks for ranks that have made a collective in place of a call of [Group.Go], from when the
// program waits for that call's function until it is over. Another goroutine may yet end a standoff, so
// one counts only when it has lasted as long as a silent host may.
type vigil struct {
	mu    sync.Mutex
	timer *time.Timer
	over  bool
}

func (v *vigil) begin(g *Group, fork uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.over || v.timer != nil {
		return
	}
	patience := g.node.settings.PeerTimeout
	v.timer = time.AfterFunc(patience, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if !v.over && g.channel.Err() == nil {
			g.channel.Challenge(fork, call.Turn(g.Calls()+1, call.Of(call.Go)), patience)
			v.timer.Reset(patience / 8)
		}
	})
}

func (v *vigil) end() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.over = true; v.timer != nil {
		v.timer.Stop()
	}
}
