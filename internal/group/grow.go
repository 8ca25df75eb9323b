package group

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/rendezvous"
)

// Growing. Rank 0 of the group is the sponsor: it takes the newcomers through an ordinary start-up, in
// which it gives the papers of all other ranks, and then passes theirs on to the group.

// finalRounds is how many exchanges follow the plan: one that says that the newcomers are ready, and
// one that says that the group has taken them.
const finalRounds = 2

// A bulletin is what a rank says in a round of Waiting or Grow.
type bulletin struct {
	Size    int    `json:",omitempty"` // that it asked for
	Known   int    `json:",omitempty"` // it has heard of no rank from this one on
	Ended   int    `json:",omitempty"` // which of endings its context has had, from 1
	Failure string `json:",omitempty"`

	// From the sponsor.
	Waiting int        `json:",omitempty"`
	First   int        `json:",omitempty"`
	Papers  [][][]byte `json:",omitempty"`
}

var endings = []error{context.Canceled, context.DeadlineExceeded}

// confer exchanges bulletins. A failure in one is an error on all ranks, and breaks nothing.
func (g *Group) confer(ctx context.Context, kind call.Kind, mine bulletin, failure error) ([]bulletin, error) {
	if failure != nil {
		mine.Failure = failure.Error()
	}
	encoded, _ := json.Marshal(mine) // numbers, strings and bytes always encode
	cards, number, err := g.Exchange(ctx, kind, encoded)
	if err = cmp.Or(err, failure); err != nil {
		return nil, err
	}
	all := make([]bulletin, len(cards))
	for rank, b := range cards {
		theirs := &all[rank]
		switch err := json.Unmarshal(b, theirs); {
		case err != nil:
			return nil, g.channel.Blame(rank, err)
		case theirs.Failure != "":
			return nil, g.channel.Blame(rank, errors.New(theirs.Failure))
		case theirs.Size != all[0].Size:
			return nil, fault.Mismatch(number, 0, fmt.Sprintf("Grow(%d)", all[0].Size), rank, fmt.Sprintf("Grow(%d)", theirs.Size))
		}
	}
	return all, nil
}

// census is the sponsor's look at the rendezvous.
func (g *Group) census(ctx context.Context) (int, error) {
	if g.Rank() != 0 {
		return 0, nil
	}
	return g.node.job.Waiting(ctx)
}

// Waiting is the collective that returns how many newcomers wait.
func (g *Group) Waiting(ctx context.Context) (int, error) {
	if g == nil {
		return 0, ErrNil
	}
	n, err := g.census(ctx)
	all, err := g.confer(ctx, call.Waiting, bulletin{Waiting: n}, err)
	if err != nil {
		return 0, err
	}
	return all[0].Waiting, nil
}

const (
	censusEvery = 10 * time.Millisecond

	// growGrace is how long the ranks get to agree that the context of one has ended.
	growGrace = time.Second
)

// Grow is the collective that returns a group of the given size, with newcomers as its last ranks.
func (g *Group) Grow(ctx context.Context, size int) (*Group, error) {
	if g == nil {
		return nil, ErrNil
	}
	if !g.changing.TryLock() {
		return nil, errConcurrent
	}
	defer g.changing.Unlock()
	patient, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(growGrace):
			cancel(ctx.Err())
		case <-patient.Done():
		}
	})()

	known, err := g.awaitNewcomers(ctx, patient, size)
	if err != nil {
		return nil, err
	}
	if size == g.Size() {
		return g.Split(patient, call.Grow, 0, 0)
	}
	return g.admit(ctx, patient, size, known)
}

// awaitNewcomers returns on all ranks when enough wait, or the context of any has ended. Its result is
// the lowest number that no rank of the job has had, not even a newcomer that failed to start.
func (g *Group) awaitNewcomers(ctx, patient context.Context, size int) (known int, err error) {
	for {
		mine := bulletin{Size: size, Known: g.node.overlay.Known(), Ended: 1 + slices.Index(endings, ctx.Err())}
		if size < g.Size() {
			err = fmt.Errorf("cannot grow from %d ranks to %d", g.Size(), size)
		} else {
			mine.Waiting, err = g.census(patient)
		}
		all, err := g.confer(patient, call.Grow, mine, err)
		if err != nil {
			return 0, err
		}
		for rank, b := range all {
			if known = max(known, b.Known); 0 < b.Ended && b.Ended <= len(endings) {
				return 0, fmt.Errorf("%d of the %d newcomers had come when rank %d stopped waiting: %w",
					min(all[0].Waiting, size-g.Size()), size-g.Size(), rank, cmp.Or(ctx.Err(), endings[b.Ended-1]))
			}
		}
		if g.Size()+all[0].Waiting >= size {
			return known, nil
		}
		time.Sleep(censusEvery)
	}
}

func (g *Group) admit(ctx, patient context.Context, size, known int) (*Group, error) {
	n := g.node
	p := plan{Context: deriveContext(g.channel.Context(), g.Calls(), uint64(size))}
	for rank := range g.Size() {
		p.Members = append(p.Members, g.channel.Member(rank))
	}
	channel, taken := n.open(p.Context), false
	defer func() {
		if !taken {
			n.shut(channel)
		}
	}()

	var (
		admission *rendezvous.Admission
		mine      bulletin
		err       error
	)
	if g.Rank() == 0 {
		ctx, cancel := g.whileWhole(ctx)
		defer cancel()
		if admission, err = n.job.Admit(ctx, size-g.Size(), known); err == nil {
			defer admission.Close()
			mine.First = admission.First()
			mine.Papers, err = n.sponsor(ctx, admission, p.with(mine.First, size))
		}
	}
	all, err := g.confer(patient, call.Grow, mine, err)
	if err != nil {
		return nil, err
	}
	if _, err = g.confer(patient, call.Grow, bulletin{}, n.meet(patient, all[0].First, size-g.Size(), all[0].Papers)); err != nil {
		return nil, err
	}

	// If a death left some ranks with the new group and others with the old, each lot would shrink
	// its own and go on. So this is the agreement of a Shrink, to which a rank that has failed above
	// comes with a no.
	g.succeed(true)
	outcome, err := g.awaitSuccession(patient)
	switch {
	case err != nil:
		return nil, g.GiveUp(ctx, "Grow", err)
	case !outcome.Unanimous:
		return nil, g.GiveUp(ctx, "Grow", errors.New("another rank has failed in it"))
	case admission != nil:
		_, _ = admission.Exchange(patient, nil) // a newcomer that misses this breaks the new group
	}
	n.shut(g.succession.channel)
	g.succession, taken = nil, true
	return n.newGroup(channel, p.with(all[0].First, size).Members), nil
}

// whileWhole returns the context for the newcomers' start-up, which ends if that takes too long or
// the group breaks or closes. The sponsor waits outside the engine, where nothing else would tell it.
func (g *Group) whileWhole(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := g.node.settings.limit(ctx)
	go func() {
		for ctx.Err() == nil && g.channel.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(censusEvery):
			}
		}
		cancel()
	}()
	return ctx, cancel
}
