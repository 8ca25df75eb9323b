package collectives

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tutti-go/tutti/collectives/internal/arena"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/internal/schedule"
	"github.com/tutti-go/tutti/transport"
)

const (
	// maxFlat is the most ranks that work flat. Each reads every other's memory in every round.
	maxFlat = 32

	// stageSize is the size of an outbox, and of all a rank's trays together. The copies of one round
	// should fit the second-level cache.
	stageSize = 256 << 10

	// smallSize is the most bytes for which one round through the stage beats any other way.
	smallSize = 8 << 10
)

// A worker is what one rank keeps between the collective calls of a communicator.
type worker struct {
	group      *group.Group
	rank, size int
	arena      *arena.Arena // nil unless the ranks work flat
	small      int

	stamp      call.Stamp // of the current call
	tree       reduce.Tree
	srcs, dsts [][]byte // scratch, with room for each member of the arena
	wide       []byte   // scratch
}

// Close implements [io.Closer].
func (w *worker) Close() error {
	if w.arena == nil {
		return nil
	}
	return w.arena.Close()
}

// takeTurn runs fn as the communicator's next collective call. If the caller has a reason to refuse
// its arguments, the turn goes to a barrier that tells the other ranks so.
func takeTurn(ctx context.Context, c *comm.Comm, what call.Call, refusal error, fn func(*worker) error) error {
	g, verb := (*group.Group)(c), what.Kind()
	if refusal != nil {
		what = call.Of(call.Refused)
	}
	stamp, err := g.Begin(ctx, what)
	if err == nil {
		var w *worker
		switch w, err = prepare(ctx, g, stamp); {
		case err != nil:
		case refusal != nil:
			err = w.barrier(ctx)
		default:
			err = fn(w)
		}
		err = g.End(ctx, verb, err)
	}
	switch {
	case refusal != nil && err != nil && g != nil:
		return fmt.Errorf("%s: %w (and %w)", verb.Verb(), refusal, err)
	case refusal != nil || err != nil:
		return fmt.Errorf("%s: %w", verb.Verb(), cmp.Or(err, refusal))
	}
	return nil
}

// prepare readies the communicator's worker for a call, and makes it at the first.
func prepare(ctx context.Context, g *group.Group, stamp call.Stamp) (*worker, error) {
	w, ok := g.Attached().(*worker)
	if !ok {
		var err error
		if w, err = newWorker(ctx, g, stamp); err != nil {
			return nil, err
		}
		g.Attach(w)
	}
	w.stamp = stamp
	if w.arena != nil {
		return w, w.arena.Begin(ctx, stamp)
	}
	return w, nil
}

func newWorker(ctx context.Context, g *group.Group, stamp call.Stamp) (w *worker, err error) {
	w = &worker{group: g, rank: g.Rank(), size: g.Size()}
	tuning := g.Tuning()
	if w.size == 1 || w.size > maxFlat || tuning.NoFlat {
		return w, nil
	}
	ranks, maps := make([]int, w.size), transport.MapsAll
	for rank := range ranks {
		ranks[rank] = rank
		maps = min(maps, g.Channel().Engine().Endpoint(g.Channel().Member(rank)).Maps)
	}
	if maps == transport.MapsNothing {
		return w, nil
	}
	stage := cmp.Or(tuning.Stage, stageSize)
	sizes := arena.Sizes{Outbox: max(stage&^(line-1), line), Tray: max(stage/w.size&^(line-1), line)}
	w.small = min(cmp.Or(tuning.Small, smallSize), sizes.Tray)
	w.srcs, w.dsts = make([][]byte, w.size), make([][]byte, w.size)
	w.arena, err = arena.New(ctx, g, stamp, ranks, maps, sizes)
	return w, err
}

// run carries out a task of the whole communicator by messages.
func (w *worker) run(ctx context.Context, menu schedule.Menu, t schedule.Task) error {
	t.Rank, t.Size, t.Stamp, t.ElemSize = w.rank, w.size, w.stamp, max(t.ElemSize, 1)
	return w.group.Executor().Run(ctx, menu, &t)
}
