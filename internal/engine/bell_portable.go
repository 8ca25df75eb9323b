//go:build !linux || tutti_portable

package engine

import (
	"runtime"
	"time"

	"github.com/tutti-go/tutti/transport"
)

// pumps says whether the lanes between processes need goroutines for their I/O.
const pumps = true

// A bell wakes the sleeper. Here every lane rings it, and none has an event.
type bell struct {
	rung  chan struct{}
	timer *time.Timer
}

func newBell() (*bell, error) {
	return &bell{rung: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}, nil
}

func (*bell) descriptor() int { return -1 }

func (b *bell) ring() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *bell) wait(_ []transport.Event, timeout time.Duration) {
	if timeout < 0 {
		<-b.rung
		return
	}
	b.timer.Reset(timeout)
	select {
	case <-b.rung:
	case <-b.timer.C:
	}
}

func (b *bell) close() { b.timer.Stop() }

// yieldThread runs other goroutines, since those are what move the lanes' bytes here.
func yieldThread() { runtime.Gosched() }
