// Package arena lets ranks that share memory work in rounds, without messages.
//
// In a round each rank fills its outbox and publishes it, waits until all have, and may then read
// everyone's until it publishes again. The stamp of the call is published and checked with it.
//
// Rounds alternate between two outboxes. A rank fills the one for round n+2 only after every peer has
// published round n+1, and so has finished reading round n: no closing barrier is needed.
//
// Ranks can also offer each other their own buffers for the length of a call (direct.go).
package arena

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/engine"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/match"
	"github.com/tutti-go/tutti/internal/segment"
	"github.com/tutti-go/tutti/transport"
)

// Each rank has a control page, which only it writes while a group is in use, and then two stages.
const page = 4096

// control is laid out in pairs of cache lines, which is how processors fetch them.
type control struct {
	// Read in every round, but seldom written.
	sleeping atomic.Bool
	users    atomic.Int32  // ranks that have yet to close; the last frees the memory
	gaveUp   atomic.Uint64 // the round of an offer that was taken back before its time
	_        [112]byte

	slots [2]slot
}

type slot struct {
	// The first line is all that a barrier or a tiny call moves between cores.
	round   atomic.Uint64
	seq     uint32
	offered uint32
	call    call.Call
	inline  [32]byte
	_       [64]byte

	keys [2]struct {
		size  uint8
		bytes [63]byte
	}
}

// An Arena is one rank's view of the memory of some ranks of a group, its members.
// It is used during the group's collective calls.
type Arena struct {
	group   *group.Group
	channel *match.Channel
	engine  *engine.Engine
	maps    transport.Mapping
	members []member
	index   int
	mine    *member
	memory  []byte // this rank's

	stamp  call.Stamp
	round  uint64 // the last that this rank has published
	owed   bool   // it has not waited for the others to publish that
	drowsy bool

	direct direct
}

type member struct {
	control *control
	stages  [2][]byte
	peer    *match.Peer // nil for this rank
	rank    int
	remote  transport.Remote
}

// New makes an arena of the given ranks, which all call it during the same collective call and reach
// each other's memory as maps says. Their outboxes hold stage bytes.
func New(ctx context.Context, g *group.Group, stamp call.Stamp, ranks []int, maps transport.Mapping, stage int) (_ *Arena, err error) {
	c := g.Channel()
	a := &Arena{group: g, channel: c, engine: c.Engine(), maps: maps, members: make([]member, len(ranks)), stamp: stamp}
	for i, rank := range ranks {
		if a.members[i].rank = rank; rank == g.Rank() {
			a.index, a.mine = i, &a.members[i]
		}
	}
	if maps == transport.MapsAll {
		a.memory = elem.Aligned(page+2*stage, page) // where the race detector can see it
	} else if a.memory, err = segment.Alloc(page+2*stage, false); err != nil {
		return nil, err
	}
	a.mine.attach(a.memory)
	a.mine.control.users.Store(int32(len(ranks)))

	region := g.Memory().Register(a.memory)
	defer region.Release()
	if err = a.meet(ctx, region.AppendKey(nil)); err == nil {
		err = a.Sync(ctx) // nobody releases, or leaves, before all have unpacked
	}
	if err != nil {
		_ = a.Close() // the first error is the one to report
		return nil, err
	}
	return a, nil
}

func (m *member) attach(memory []byte) {
	stage := (len(memory) - page) / 2
	m.control, m.stages = elem.At[control](memory), [2][]byte{memory[page:][:stage:stage], memory[page+stage:]}
}

// meet swaps keys with each member directly, since unpacking needs the lane to it anyway.
func (a *Arena) meet(ctx context.Context, key []byte) error {
	sends := make([]match.Request, len(a.members))
	for i, m := range a.members {
		if i != a.index {
			a.channel.SendPart(&sends[i], key, m.rank, a.stamp)
		}
	}
	for i := range a.members {
		m := &a.members[i]
		if m == a.mine {
			continue
		}
		m.peer = a.channel.Watch(m.rank)
		var recv match.Request
		theirs := make([]byte, len(key))
		a.channel.RecvPart(&recv, theirs, m.rank, a.stamp)
		if err := recv.Wait(ctx); err != nil {
			return err
		}
		if err := a.unpack(ctx, m, theirs, &m.remote); err != nil {
			return err
		}
		if len(m.remote.Mapped) != len(a.memory) {
			return errors.New("a peer's shared memory has the wrong size")
		}
		m.attach(m.remote.Mapped)
	}
	for i := range sends {
		if i != a.index {
			if err := sends[i].Wait(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Index returns this rank's place among the members.
func (a *Arena) Index() int { return a.index }

// Size returns the number of members.
func (a *Arena) Size() int { return len(a.members) }

// Capacity returns the most that an outbox holds.
func (a *Arena) Capacity() int { return len(a.mine.stages[0]) }

// Close lets go of the members' memory. A slower peer may still be reading this rank's last round, so
// the pages are freed by whoever leaves them last.
func (a *Arena) Close() error {
	if a.maps == transport.MapsAll {
		return nil
	}
	for i := range a.members {
		m := &a.members[i]
		if m.control != nil && m.control.users.Add(-1) == 0 {
			if m == a.mine {
				segment.Discard(a.memory)
			} else {
				segment.Discard(m.remote.Mapped)
			}
		}
		m.remote.Close()
	}
	return segment.Leave(a.memory)
}
