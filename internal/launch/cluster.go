package launch

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/tutti-go/tutti/internal/launch/binding"
	"github.com/tutti-go/tutti/internal/launch/cache"
	"github.com/tutti-go/tutti/internal/launch/keeper"
	"github.com/tutti-go/tutti/internal/launch/remoteshell"
)

// A runner runs the ranks of one site: a host if that is local, and otherwise a remote.
type runner interface {
	// start starts a rank. A failure to do so is reported as its exit.
	start(rankSpec)
	signal(syscall.Signal)
	// awaitOutput returns when the output of all ranks has been passed on.
	awaitOutput()
	sweep()
	// release ends what still runs, and frees the runner's files.
	release()
}

// A cluster is the runners of a job, as one [rankSet].
type cluster struct {
	job    Job
	places placement
	exits  chan<- exit

	keeper  *keeper.Keeper // of local ranks and builds
	shells  *keeper.Keeper // of the remote shells, which signals for the ranks must not reach
	runners []runner       // by site
	remotes []*remote
	address netip.Addr // by which other hosts reach this one, if they need to
}

// newCluster returns a cluster that reports to exits, which must have room for every rank.
func newCluster(job Job, places placement, exits chan<- exit) *cluster {
	return &cluster{job: job, places: places, exits: exits, runners: make([]runner, len(places.sites))}
}

// prepare makes every site ready to start ranks. Builds and transfers are shown on messages.
func (c *cluster) prepare(ctx context.Context, prog program, messages destination) (err error) {
	if c.keeper, err = keeper.Start(); err != nil {
		return err
	}
	b := &builder{keeper: c.keeper, diagnostics: messages.w, built: map[buildOrder]buildResult{}}
	if i := c.places.local(); i >= 0 {
		if err := c.prepareLocal(ctx, i, b, prog); err != nil || len(c.places.sites) == 1 {
			return err
		}
	}
	if err := c.dial(); err != nil {
		return err
	}
	d := &depot{builder: b, progress: progress{terminal: messages.terminal}, keys: map[string]cache.Key{}}
	defer d.progress.clear()
	if err := c.eachRemote(ctx, func(ctx context.Context, r *remote) error { return r.connect(ctx, d, c.job) }); err != nil {
		return err
	}
	peers := c.peers()
	if c.places.hasLocal() {
		c.address = addressTowards(ctx, peers)
	}
	return c.eachRemote(ctx, func(ctx context.Context, r *remote) error {
		if err := r.setUp(c.job, peers); err != nil {
			return err
		}
		return r.install(ctx, d, prog)
	})
}

func (c *cluster) prepareLocal(ctx context.Context, i int, b *builder, prog program) error {
	s := c.places.sites[i]
	cpus, err := binding.Plan(c.job.BindTo, s.ranks)
	if err != nil {
		return errorf(StatusUsage, "%w", err)
	}
	if prog, err = b.build(ctx, prog, target{Platform: native}); err != nil {
		return err
	}
	h := newHost(s.Name, c.keeper, c.exits)
	h.cpus = cpus
	h.command = keeper.Command{
		Path: prog.path, Args: append([]string{prog.name}, c.job.Args...),
		Env: slices.Concat(os.Environ(), c.job.Env), Dir: c.job.Dir,
	}
	c.runners[i] = h
	return nil
}

// dial starts a remote shell for each site that needs one.
func (c *cluster) dial() error {
	shell, err := remoteshell.Find(c.job.SSH)
	if err != nil {
		return err
	}
	if c.shells, err = keeper.Start(); err != nil {
		return err
	}
	for i, s := range c.places.sites {
		if s.local {
			continue
		}
		conn, err := shell.Dial(c.shells, s.destination())
		if err != nil {
			return fmt.Errorf("host %s: %w", s.Name, err)
		}
		r := newRemote(s, conn, c.exits)
		c.runners[i], c.remotes = r, append(c.remotes, r)
	}
	return nil
}

// eachRemote takes a step on all remotes at once. The first failure hangs up on the others.
func (c *cluster) eachRemote(ctx context.Context, step func(context.Context, *remote) error) error {
	steps, ctx := errgroup.WithContext(ctx)
	for _, r := range c.remotes {
		steps.Go(func() error {
			defer context.AfterFunc(ctx, r.conn.Hangup)()
			if err := step(ctx, r); err != nil {
				return fmt.Errorf("host %s: %w", r.site.Name, err)
			}
			return nil
		})
	}
	return steps.Wait()
}

// peers returns what is known of the remote hosts' whereabouts: addresses first, and then names. It is
// empty for a job of one host, which stays on loopback.
func (c *cluster) peers() []string {
	if len(c.places.sites) == 1 {
		return nil
	}
	var addresses, names []string
	for _, r := range c.remotes {
		if r.arrival.IsValid() {
			addresses = append(addresses, r.arrival.String())
		} else {
			names = append(names, r.site.Name)
		}
	}
	return append(addresses, names...)
}

// open lets remote ranks reach the rendezvous. It comes between prepare and the first start.
func (c *cluster) open(rendezvous net.Addr) {
	for _, r := range c.remotes {
		r.open(rendezvous)
	}
}

func (c *cluster) start(r rankSpec) {
	s := c.places.seats[r.rank]
	r.index = s.index
	c.runners[s.site].start(r)
}

func (c *cluster) signal(sig syscall.Signal) {
	for _, r := range c.runners {
		r.signal(sig)
	}
	if suspends(sig) {
		for _, r := range c.remotes {
			r.flush()
		}
		suspend()
	}
}

func (c *cluster) drained() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, r := range c.runners {
			r.awaitOutput()
		}
	}()
	return done
}

func (c *cluster) sweep() {
	for _, r := range c.runners {
		r.sweep()
	}
}

// release ends every process of the job, however far prepare has come.
func (c *cluster) release() {
	var releasing sync.WaitGroup
	for _, r := range c.runners {
		if r != nil {
			releasing.Go(r.release)
		}
	}
	releasing.Wait()
	for _, k := range []*keeper.Keeper{c.keeper, c.shells} {
		if k != nil {
			k.Close()
		}
	}
}
