package arena

import (
	"context"
	"errors"
	"time"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/segment"
	"github.com/tutti-go/tutti/transport"
)

// direct is the state of an offer of buffers.
type direct struct {
	round   uint64 // in which it was published
	regions [2]transport.Region
	remotes []transport.Remote // two for each member
	views   [2][][]byte        // by buffer and member
}

// Work is a rank's share of a call on the members' own buffers, which it gets by member.
// It must not wait for anything, and should ask [Arena.Interrupted] now and then.
type Work func(srcs, dsts [][]byte) error

// An Offer is the buffers that a member would let the others use. One that they do not need is nil.
// The zero Offer is none.
type Offer struct {
	Src, Dst []byte
	Made     bool
}

// Open runs the first round of a call that can go either of two ways.
//
// If every member makes an offer, and all buffers are within reach of the others, it runs work on
// them, waits for everyone's work, and returns true: the call is done. Otherwise it calls stage, which
// must write and then make exactly one round, and returns false for the caller to go on in rounds.
func (a *Arena) Open(ctx context.Context, o Offer, work Work, stage func() error) (done bool, err error) {
	// A rank that cannot offer stages at once, so a call on ordinary memory spends no round on asking.
	swaps := a.swaps
	if o.Made && a.reachable(o.Src) && a.reachable(o.Dst) {
		a.offer(o.Src, o.Dst)
		defer func() { a.retract(err != nil) }()
		err = a.Sync(ctx)
	} else {
		err = stage()
	}
	if err != nil {
		return false, err
	}

	switch a.count(offered) {
	case 0:
		return false, nil
	case len(a.members):
		return true, a.workDirectly(ctx, o.Src, o.Dst, work)
	}
	a.swaps = swaps // those who offered did not swap, and nobody has looked at a tray since
	return false, stage()
}

func (a *Arena) reachable(b []byte) bool {
	if len(b) == 0 || a.maps == transport.MapsAll {
		return true
	}
	_, _, shared := segment.Find(b)
	return shared
}

func (a *Arena) offer(src, dst []byte) {
	d := &a.direct
	d.round, a.flags = a.round+1, offered
	keys := &a.mine.control.keys[d.round&1]
	for i, b := range [...][]byte{src, dst} {
		key := &keys[i]
		switch {
		case len(b) == 0:
			key.size = 0
		case i == 1 && elem.Same(src, dst):
			*key = keys[0]
		default:
			d.regions[i] = a.group.Memory().Register(b)
			key.size = uint8(len(d.regions[i].AppendKey(key.bytes[:0])))
		}
	}
}

// retract ends an offer. After a failure peers may still be reading the buffers, which the program is
// about to reuse; they check the mark before they trust what they have read.
func (a *Arena) retract(failed bool) {
	d := &a.direct
	if failed {
		a.mine.control.gaveUp.Store(d.round)
	}
	for i, region := range d.regions {
		region.Release()
		d.regions[i] = transport.Region{}
	}
}

func (a *Arena) workDirectly(ctx context.Context, src, dst []byte, work Work) error {
	if err := a.holding(ctx, src, dst, work); err != nil {
		return err
	}
	if err := a.Sync(ctx); err != nil {
		return err
	}
	for i := range a.members {
		if m := &a.members[i]; m.control.gaveUp.Load() == a.direct.round {
			return a.explain(ctx, m)
		}
	}
	return nil
}

// holding runs work while the members' buffers are mapped and held.
func (a *Arena) holding(ctx context.Context, src, dst []byte, work Work) error {
	d := &a.direct
	if d.remotes == nil {
		n := len(a.members)
		d.remotes, d.views = make([]transport.Remote, 2*n), [2][][]byte{make([][]byte, n), make([][]byte, n)}
	}
	defer func() {
		for i := range d.remotes {
			d.remotes[i].Close()
			d.views[i%2][i/2] = nil
		}
	}()
	for i := range d.remotes {
		m := &a.members[i/2]
		if key := &m.control.keys[a.round&1][i%2]; m != a.mine && key.size > 0 {
			if err := a.unpack(ctx, m, key.bytes[:min(int(key.size), len(key.bytes))], &d.remotes[i]); err != nil {
				return err
			}
			d.views[i%2][i/2] = d.remotes[i].Mapped
		}
	}
	d.views[0][a.index], d.views[1][a.index] = src, dst

	held := 0
	for held < len(d.remotes) && d.remotes[held].Hold() {
		held++
	}
	var err error
	if held == len(d.remotes) {
		err = work(d.views[0], d.views[1])
	}
	for i := range held {
		d.remotes[i].Drop()
	}
	if held < len(d.remotes) {
		return a.explain(ctx, &a.members[held/2])
	}
	return err
}

// Interrupted returns the reason to stop working, if there is one.
func (a *Arena) Interrupted(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return a.channel.Err()
}

func (a *Arena) unpack(ctx context.Context, m *member, key []byte, remote *transport.Remote) (err error) {
	if *remote, err = a.engine.Unpack(a.channel.Member(m.rank), key); err == nil {
		return nil
	}
	for _, theirs := range []error{transport.ErrStale, transport.ErrLeft, transport.ErrLost, transport.ErrUnreachable} {
		if errors.Is(err, theirs) {
			return a.explain(ctx, m)
		}
	}
	return err
}

// explain waits for the news of why a member has given up or gone. It may not be the first cause.
func (a *Arena) explain(ctx context.Context, m *member) error {
	if err := a.engine.Wait(ctx, &news{a, m}); err != nil {
		return err
	}
	return a.failure(m)
}

type news struct {
	arena  *Arena
	member *member
}

func (n *news) Ready() bool { return n.arena.channel.Err() != nil || n.member.peer.Gone() }
func (*news) Drowsy()       {}

func (n *news) Stalled(waited time.Duration) time.Duration {
	return n.arena.channel.Waiting(n.arena.stamp.Call, []int{n.member.rank}, waited)
}
