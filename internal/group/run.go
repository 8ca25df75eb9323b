package group

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/member"
	"github.com/tutti-go/tutti/internal/rendezvous"
	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/inproc"
)

var errGoexit = errors.New("the rank's goroutine ended without returning")

// Run runs a job whose ranks are goroutines, and returns the first cause of failure.
func Run(ctx context.Context, ranks int, s Settings, fn func(context.Context, *Group) error) error {
	worlds, err := startAll(ctx, ranks, s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var (
		wg    sync.WaitGroup
		once  sync.Once
		first int
		errs  = make([]error, ranks)
	)
	for rank, world := range worlds {
		wg.Go(func() {
			errs[rank] = errGoexit
			defer func() {
				if err := errs[rank]; err != nil {
					once.Do(func() { first = rank })
					world.node.abortAll(err, worlds)
					cancel(world.channel.Blame(rank, err))
				}
				if err := world.node.closeAll(); errs[rank] == nil && err != nil {
					once.Do(func() { first = rank })
					errs[rank] = err
				}
			}()
			errs[rank] = fn(ctx, world)
		})
	}
	wg.Wait()

	// The first rank to return may only have heard of another's failure, or of its Abort.
	for range ranks {
		_, heard := errors.AsType[*fault.RankError](errs[first])
		blamed := worlds[first].node.blamed.Load()
		if !heard || blamed < 0 || errs[blamed] == nil {
			break
		}
		first = int(blamed)
	}
	return errs[first]
}

func startAll(ctx context.Context, ranks int, s Settings) ([]*Group, error) {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	jobs, err := rendezvous.Local(ctx, ranks, s.options())
	if err != nil {
		return nil, err
	}
	var (
		self   = describeSelf(s)
		hubs   = make(map[int]transport.Transport) // by host
		worlds = make([]*Group, ranks)
		starts errgroup.Group
	)
	for rank, job := range jobs {
		self, host := self, 0
		if s.Tuning.Hosts != nil {
			host = s.Tuning.Hosts[rank]
			self.Host += "/" + strconv.Itoa(host)
		}
		if hubs[host] == nil {
			hubs[host] = inproc.New()
		}
		hub := hubs[host]
		starts.Go(func() (err error) {
			worlds[rank], err = start(ctx, job, s, self, hub)
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		for _, world := range worlds {
			if world != nil {
				world.Close()
			}
		}
		return nil, err
	}
	return worlds, nil
}

// abortAll breaks the node's groups, and tells the other ranks itself. If the end of their context
// overtook the news, they would give up and take the blame.
func (n *node) abortAll(cause error, worlds []*Group) {
	for _, g := range n.openGroups() {
		g.Abort(cause)
		if cause, broken := fault.CauseOf(g.channel.Err()); broken {
			for _, world := range worlds {
				world.node.hear(n.job.Rank(), member.Notice{Broke: &member.Break{Context: g.channel.Context(), Cause: cause}})
			}
		}
	}
}

func (n *node) closeAll() error {
	var errs []error
	for _, g := range n.openGroups() {
		errs = append(errs, g.Close())
	}
	return errors.Join(errs...)
}
