package group

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/tutti-go/tutti/bootstrap"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/report"
)

const (
	traceEvery = 100 * time.Millisecond // so that a rank which is killed loses little
	maxEvents  = 1 << 17                // in a batch
)

// A tracer records a rank's calls, and sends them to the launcher.
type tracer struct {
	job     *bootstrap.Job
	epoch   time.Time
	stop    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	events  []event
	dropped int
}

// An event is named only when it is sent, which keeps that off the program's path.
type event struct {
	report.Event
	call call.Call
	peer int
}

func startTracer(ctx context.Context, job *bootstrap.Job) (*tracer, error) {
	epoch, err := job.Epoch(ctx)
	if err != nil {
		return nil, err
	}
	t := &tracer{job: job, epoch: epoch, stop: make(chan struct{})}
	t.running.Go(func() {
		ticker := time.NewTicker(traceEvery)
		defer ticker.Stop()
		for stopped := false; !stopped; t.flush() {
			select {
			case <-ticker.C:
			case <-t.stop:
				stopped = true
			}
		}
	})
	return t, nil
}

func (t *tracer) flush() {
	t.mu.Lock()
	events, batch := t.events, report.Trace{Dropped: t.dropped}
	t.events, t.dropped = nil, 0
	t.mu.Unlock()
	if len(events) == 0 {
		return
	}
	for _, e := range events {
		switch {
		case e.Call > 0:
			e.What = e.call.String()
		case e.peer >= 0:
			e.What = fmt.Sprintf("%s(rank %d)", e.What, e.peer)
		}
		batch.Events = append(batch.Events, e.Event)
	}
	encoded, _ := json.Marshal(batch) // numbers and strings always encode
	t.job.Trace(encoded)
}

func (t *tracer) close() {
	close(t.stop)
	t.running.Wait()
}

func (t *tracer) record(g *Group, e event) {
	e.Context, e.Background, e.Length = g.channel.Context(), g.lent, time.Since(t.epoch)-e.Start
	t.mu.Lock()
	if len(t.events) < maxEvents {
		t.events = append(t.events, e)
	} else {
		t.dropped++
	}
	t.mu.Unlock()
	if e.Failed { // the program may exit at once
		t.flush()
	}
}

// Now returns the start for [Group.Trace]. It reads no clock unless the launcher wants a trace.
func (g *Group) Now() time.Duration {
	if t := g.node.tracer; t != nil {
		return time.Since(t.epoch)
	}
	return 0
}

// Trace records a call that is not a collective, and has just returned err. A negative peer is none.
func (g *Group) Trace(start time.Duration, what string, peer int, err error) {
	if t := g.node.tracer; t != nil {
		t.record(g, event{Event: report.Event{What: what, Start: start, Failed: err != nil}, peer: peer})
	}
}
