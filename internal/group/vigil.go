package group

import (
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/call"
)

// standoffTime is how long a rank waits for a function of [Group.Go], and a peer for it in a collective,
// before they compare the order of their calls. Until then another goroutine may end either wait.
const standoffTime = 500 * time.Millisecond

// A vigil looks for ranks that have made a collective in place of a call of [Group.Go], from when the
// program waits for that call's function until it is over.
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
	v.timer = time.AfterFunc(standoffTime, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if !v.over && g.channel.Err() == nil {
			g.channel.Challenge(fork, call.Turn(g.Calls()+1, call.Of(call.Go)), standoffTime)
			v.timer.Reset(standoffTime / 4)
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
