package launch

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tutti-go/tutti/internal/launch/inspect"
	"github.com/tutti-go/tutti/internal/rendezvous"
)

// answerTime is how long a rank has to say what it is doing.
const answerTime = 2 * time.Second

// A crew starts a job's processes as members of its rendezvous, and keeps track of them there.
type crew struct {
	cluster    *cluster
	rendezvous *rendezvous.Server
	out        *output

	mu       sync.Mutex
	ends     []string // by rank, how its latest process ended, if it has
	replaced []bool
}

func newCrew(c *cluster, server *rendezvous.Server, out *output) *crew {
	size := len(c.places.seats)
	return &crew{cluster: c, rendezvous: server, out: out, ends: make([]string, size), replaced: make([]bool, size)}
}

// start starts every rank, and gives rank 0 the input.
func (c *crew) start(stdin io.Reader) {
	for rank := range c.ends {
		c.startRank(rank, stdin)
		stdin = nil
	}
}

func (c *crew) startRank(rank int, stdin io.Reader) {
	r := rankSpec{rank: rank, env: c.rendezvous.Env(rank), stdin: stdin}
	r.stdout, r.stderr = c.out.streams(rank)
	c.cluster.start(r)
}

func (c *crew) replace(rank int) {
	c.mu.Lock()
	c.ends[rank], c.replaced[rank] = "", true
	c.mu.Unlock()
	c.startRank(rank, nil)
}

func (c *crew) admitted(rank int) bool { return c.rendezvous.Started(rank) }

func (c *crew) exited(rank int, how string) (blames int, admitted bool) {
	c.mu.Lock()
	c.ends[rank] = how
	c.mu.Unlock()
	return c.rendezvous.Exited(rank, how)
}

func (c *crew) dropped(rank int) bool { return c.rendezvous.Dropped(rank) }

func (c *crew) describe() string {
	ranks := c.survey()
	joined := func(r inspect.Rank) bool { return r.State != inspect.Outside && r.State != inspect.Exited }
	if !slices.ContainsFunc(ranks, joined) {
		return ""
	}
	return "time is up, and this is what the ranks were doing:\n" + inspect.Describe(ranks)
}

// survey asks the ranks what they are doing. It may be called from any goroutine.
func (c *crew) survey() []inspect.Rank {
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	answers := c.rendezvous.Status(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	ranks := make([]inspect.Rank, len(c.ends))
	for i, host := range c.cluster.places.names() {
		r := &ranks[i]
		r.Host, r.How = host, c.ends[i]
		switch answer, answered := answers[i]; {
		case r.How != "":
			r.State = inspect.Exited
		case json.Unmarshal(answer, &r.Report) == nil:
			r.State = inspect.Running
		case answered && c.replaced[i]:
			r.State = inspect.Newcomer
		case answered:
			r.State = inspect.Starting
		case !c.rendezvous.Started(i):
			r.State = inspect.Outside
		case ctx.Err() == nil: // all who are connected have answered
			r.State = inspect.Closed
		default:
			r.State = inspect.Silent
		}
		for _, w := range r.Report.Waits {
			for j, peer := range w.For {
				w.For[j] = c.rendezvous.RankOf(peer)
			}
		}
	}
	return ranks
}
