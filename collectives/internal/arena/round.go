package arena

import (
	"context"
	"time"

	"github.com/tutti-go/tutti/internal/call"
)

// Begin starts the rounds of a call.
func (a *Arena) Begin(ctx context.Context, stamp call.Stamp) error {
	if a.owed {
		if err := a.await(ctx); err != nil {
			return err
		}
	}
	a.stamp = stamp
	return nil
}

// Outbox returns the n bytes that this rank publishes in the coming round.
func (a *Arena) Outbox(n int) []byte { return a.mine.box(a.round+1, n) }

// Inbox returns what a member published in the last round, in an outbox of n bytes.
func (a *Arena) Inbox(i, n int) []byte { return a.members[i].box(a.round, n) }

func (m *member) box(round uint64, n int) []byte {
	if inline := &m.control.slots[round&1].inline; n <= len(inline) {
		return inline[:n]
	}
	return m.stages[round&1][:n]
}

// Sync publishes this rank's outbox, and waits for everyone's.
func (a *Arena) Sync(ctx context.Context) error {
	a.Post()
	return a.await(ctx)
}

// Next is [Arena.Sync] for the later rounds of a long call, which must notice an interruption even
// if no peer ever keeps it waiting.
func (a *Arena) Next(ctx context.Context) error {
	if err := a.Interrupted(ctx); err != nil {
		return err
	}
	return a.Sync(ctx)
}

// Post publishes the last outbox of a call in which this rank reads no other. The wait, and the check
// of the others' stamps, are left to the next call.
func (a *Arena) Post() {
	a.round++
	s := &a.mine.control.slots[a.round&1]
	s.seq, s.call = a.stamp.Seq, a.stamp.Call
	s.round.Store(a.round)
	a.owed = true
	for i := range a.members {
		if m := &a.members[i]; m.control.sleeping.Load() {
			a.engine.Nudge(a.channel.Member(m.rank))
		}
	}
}

func (a *Arena) await(ctx context.Context) error {
	err := a.engine.Watch(ctx, (*roundEnd)(a))
	if a.drowsy {
		a.drowsy = false
		a.mine.control.sleeping.Store(false)
	}
	a.owed = false
	var absent *member
	for i := range a.members {
		m := &a.members[i]
		if m == a.mine {
			continue
		}
		s := &m.control.slots[a.round&1]
		gone := m.peer.Gone() // before the round, which a peer publishes before it goes
		switch {
		case s.round.Load() != a.round:
			if absent == nil || gone {
				absent = m
			}
		case s.seq != a.stamp.Seq || s.call != a.stamp.Call:
			return a.channel.Mismatch(a.stamp, m.rank, call.Stamp{Seq: s.seq, Call: s.call})
		}
	}
	if absent == nil || err != nil {
		return err
	}
	return a.failure(absent)
}

// failure returns why a member will not publish, or nil if nothing is known against it.
func (a *Arena) failure(m *member) error {
	if err := a.channel.Err(); err != nil {
		return err
	}
	return m.peer.Err()
}

// roundEnd is the [engine.Condition] that all members have published, or that one never will.
type roundEnd Arena

func (a *roundEnd) Ready() bool {
	all := true
	for i := range a.members {
		m := &a.members[i]
		if m == a.mine || m.published(a.round) {
			continue
		}
		if m.peer.Gone() && !m.published(a.round) {
			return true
		}
		all = false
	}
	return all || a.channel.Err() != nil
}

func (m *member) published(round uint64) bool { return m.control.slots[round&1].round.Load() == round }

func (a *roundEnd) Drowsy() {
	a.drowsy = true
	a.mine.control.sleeping.Store(true)
}

func (a *roundEnd) Stalled(waited time.Duration) time.Duration {
	var ranks []int
	for i := range a.members {
		if m := &a.members[i]; !m.published(a.round) {
			ranks = append(ranks, m.rank)
		}
	}
	return a.channel.Stalled(a.stamp, ranks, waited)
}
