package engine

import (
	"runtime"
	"sync"
	"time"
)

// helpAfter is how long the lanes may go unpolled.
const helpAfter = time.Millisecond

// The helper is the goroutine that polls while the program does not. While the program uses the
// lanes it only looks in once a millisecond; once they are left alone it sleeps on them.
type helper struct {
	kick    chan struct{}
	running sync.WaitGroup

	// Guarded by the engine's lock. The first two are about others, since the helper last looked.
	polled  bool
	stirred bool // something was started or has moved
	stopped bool
}

func (h *helper) start(e *Engine) {
	h.kick = make(chan struct{}, 1)
	h.running.Go(func() {
		timer := time.NewTimer(helpAfter)
		defer timer.Stop()
		for e.help() {
			timer.Reset(helpAfter)
			select {
			case <-timer.C:
			case <-h.kick:
			}
		}
	})
}

func (h *helper) stop(e *Engine) {
	e.Lock()
	h.stopped = true
	e.Unlock()
	h.hurry()
	h.running.Wait()
}

func (h *helper) hurry() {
	select {
	case h.kick <- struct{}{}:
	default:
	}
}

// Delegate has the helper take over at once, for a program that is about to wait somewhere else.
func (e *Engine) Delegate() {
	e.Lock()
	e.helper.polled, e.helper.stirred = false, false
	e.mu.Unlock()
	e.helper.hurry()
}

// help serves the lanes until somebody else uses them. It returns false when the engine closes.
func (e *Engine) help() bool {
	h := &e.helper
	for {
		e.Lock()
		switch {
		case h.stopped:
			e.mu.Unlock()
			return false
		case e.sleep.driver:
			e.sleep.changed.Wait()
		case h.polled && h.stirred:
			return e.standBy()
		case e.progress(true):
		case h.stirred:
			return e.standBy()
		case e.arm() && !e.wakeParked():
			h.polled, e.sleep.helper = false, true
			e.block(-1)
			e.sleep.helper = false
			e.sleep.changed.Broadcast()
		}
		e.release()
		for e.wanted.Load() > 0 {
			runtime.Gosched()
		}
	}
}

func (e *Engine) standBy() bool {
	e.helper.polled, e.helper.stirred = false, false
	e.mu.Unlock()
	return true
}
