package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-go/tutti/bootstrap"
	"github.com/tutti-go/tutti/internal/engine"
	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/fdlimit"
	"github.com/tutti-go/tutti/internal/match"
	"github.com/tutti-go/tutti/internal/member"
	"github.com/tutti-go/tutti/transport"
)

// A node is what the groups of one rank share. Its ranks are those of the whole job.
type node struct {
	job      *bootstrap.Job
	settings Settings
	hosts    []string // the identity of each rank's host
	pace     engine.Pace
	memory   transport.Registry
	engine   *engine.Engine
	matcher  *match.Matcher
	overlay  *member.Overlay
	blamed   atomic.Int64 // the first other rank that an error has named, or -1

	mu     sync.Mutex
	groups map[*Group]bool // the open ones
}

// local returns what the rank lends to the transports of a rail.
func (n *node) local(rail *engine.Rail) *transport.Local {
	local := rail.Local()
	local.Rank, local.Network, local.Memory = n.job.Rank(), n.job, &n.memory
	return local
}

func (n *node) announceBreak(context uint64, err error) {
	cause, _ := fault.CauseOf(err)
	n.overlay.Announce(member.Notice{Broke: &member.Break{Context: context, Cause: cause}})
}

func (n *node) hear(notice member.Notice) {
	n.engine.Lock()
	defer n.engine.Unlock()
	if d := notice.Died; d != nil {
		n.matcher.Died(d.Rank, errors.New(d.Reason))
	} else {
		n.matcher.Broke(notice.Broke.Context, notice.Broke.Cause.Err())
	}
}

// newsDelay is how long the overlay gets to explain why a rank cannot be reached.
const newsDelay = 50 * time.Millisecond

// laneEnded decides what the end of a lane means. The engine's lock is held.
func (n *node) laneEnded(peer int, err error) {
	switch {
	case errors.Is(err, transport.ErrLeft):
		n.matcher.Left(peer, err)
	case errors.Is(err, transport.ErrUnreachable):
		time.AfterFunc(newsDelay, func() {
			n.engine.Lock()
			defer n.engine.Unlock()
			n.matcher.Left(peer, err)
		})
	case errors.Is(err, transport.ErrLost):
		n.declareDead(peer, member.Exited)
	case fdlimit.Hit(err):
		n.declareDead(n.job.Rank(), fmt.Sprintf("it could not connect to a peer: %v", err))
	default:
		n.declareDead(peer, err.Error())
	}
}

func (n *node) declareDead(rank int, reason string) {
	n.overlay.Announce(member.Notice{Died: &member.Death{Rank: rank, Reason: reason}})
	n.matcher.Died(rank, errors.New(reason))
}

func (n *node) blame(rank int) {
	if rank != n.job.Rank() && n.blamed.CompareAndSwap(-1, int64(rank)) {
		n.job.Blame(rank)
	}
}

func (n *node) openGroups() []*Group {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Keys(n.groups))
}

// forget drops a closed group. The last one takes the node with it.
func (n *node) forget(g *Group) error {
	n.mu.Lock()
	delete(n.groups, g)
	last := len(n.groups) == 0
	n.mu.Unlock()
	if !last {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.settings.PeerTimeout)
	defer cancel()
	var err error
	if late := n.engine.Main().Drain(ctx); len(late) > 0 {
		err = fmt.Errorf("ranks %v of the job have not taken what was sent to them within %v", late, n.settings.PeerTimeout)
	}
	return errors.Join(err, n.release())
}

// release frees whatever the node has opened. The overlay goes first, so that the news which this
// rank has is on its way before peers find the rank gone.
func (n *node) release() error {
	var errs []error
	if n.overlay != nil {
		errs = append(errs, n.overlay.Close())
	}
	if n.engine != nil {
		errs = append(errs, n.engine.Close())
	}
	return errors.Join(append(errs, n.job.Close())...)
}
