package arena

import (
	"context"
	"slices"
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
	a.stamp, a.first = stamp, a.round
	return nil
}

// Outbox returns the n bytes that this rank publishes in the coming round.
func (a *Arena) Outbox(n int) []byte { return a.mine.box(a.round+1, n) }

// Inbox returns what a member published in the last round, in an outbox of n bytes.
func (a *Arena) Inbox(i, n int) []byte { return a.members[i].box(a.round, n) }

func (m *member) box(round uint64, n int) []byte {
	if n <= Inline {
		return m.slots[round&1].inline[:n]
	}
	return m.outbox[round&1][:n]
}

// Tray returns n bytes of the tray that this rank holds of the two that it shares with a member.
// It has what the member wrote before the last swap, and takes what this rank has for the member.
func (a *Arena) Tray(i, n int) []byte { return a.members[i].trays[a.swaps&1][:n] }

// Swap is a round in which every pair of members swaps trays.
func (a *Arena) Swap(ctx context.Context) error {
	a.swaps++
	return a.Sync(ctx)
}

// Extend says, in the coming round, that this rank needs another after it.
func (a *Arena) Extend() { a.flags |= more }

// Extended reports whether any member said so in the last round.
func (a *Arena) Extended() bool { return a.count(more) > 0 }

// Sync publishes this rank's outbox, and waits for everyone's.
func (a *Arena) Sync(ctx context.Context) error {
	if a.round-a.first > 1 { // a long call must notice, even if no peer ever keeps it waiting
		if err := a.Interrupted(ctx); err != nil {
			return err
		}
	}
	a.Post()
	return a.await(ctx)
}

// Post publishes the last outbox of a call in which this rank reads no other. The wait, and the check
// of the others' stamps, are left to the next call.
func (a *Arena) Post() {
	a.round++
	s := a.mine.slots[a.round&1]
	s.call = a.stamp.Call
	s.state.Store(uint64(a.stamp.Seq)<<32 | uint64(roundMark(a.round)|a.flags))
	a.owed, a.flags = true, 0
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
		gone := m.peer.Gone() // before the round, which a peer publishes before it goes
		if !m.published(a.round) {
			if absent == nil || gone {
				absent = m
			}
			continue
		}
		s := m.slots[a.round&1]
		if theirs := (call.Stamp{Seq: uint32(s.state.Load() >> 32), Call: s.call}); theirs != a.stamp {
			return a.channel.Mismatch(a.stamp, m.rank, theirs)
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

// The flags of a slot's state.
const (
	offered = 1 << iota // the member offers its buffers
	more                // it needs another round

	flagBits = iota
)

// count returns how many members set a flag in the last round.
func (a *Arena) count(flag uint64) (n int) {
	for i := range a.members {
		if a.members[i].slots[a.round&1].state.Load()&flag != 0 {
			n++
		}
	}
	return n
}

func roundMark(round uint64) uint32 { return uint32(round) << flagBits }

func (m *member) published(round uint64) bool {
	return uint32(m.slots[round&1].state.Load())&^(offered|more) == roundMark(round)
}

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
	return a.channel.Stalled(a.stamp, ranks, func(rank int) bool {
		i := slices.IndexFunc(a.members, func(m member) bool { return m.rank == rank })
		return !a.members[i].published(a.round)
	}, waited)
}
