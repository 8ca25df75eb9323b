package group

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"

	"github.com/tutti-go/tutti/bootstrap"
	"github.com/tutti-go/tutti/internal/cores"
	"github.com/tutti-go/tutti/internal/engine"
	"github.com/tutti-go/tutti/internal/hostid"
	"github.com/tutti-go/tutti/internal/match"
	"github.com/tutti-go/tutti/internal/member"
	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/inproc"
	"github.com/tutti-go/tutti/transport/shm"
	"github.com/tutti-go/tutti/transport/tcp"
)

// Join joins the job that the environment describes, and returns the group of all its ranks.
func Join(ctx context.Context, s Settings) (*Group, error) {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	job, err := bootstrap.Join(ctx, s.Interface)
	if err != nil {
		return nil, err
	}
	return start(ctx, job, s, describeSelf(s), nil)
}

func (s *Settings) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.InitTimeout, fmt.Errorf("TUTTI_INIT_TIMEOUT of %v has passed", s.InitTimeout))
}

// A card is what a rank tells the others of itself.
type card struct {
	Settings            []string
	Machine, Host, Name string
	Cores               cores.Allowance
	Control             string // the overlay's address
}

func describeSelf(s Settings) card {
	return card{Settings: s.common(), Machine: hostid.Machine(), Host: hostid.Host(), Name: hostid.Name(), Cores: cores.Mine()}
}

// start takes over job. hub is nil unless the ranks are goroutines, and joins those of one host.
func start(ctx context.Context, job *bootstrap.Job, s Settings, self card, hub transport.Transport) (_ *Group, err error) {
	n := &node{job: job, settings: s, groups: make(map[*Group]bool)}
	n.blamed.Store(-1)
	defer func() {
		if err != nil {
			_ = n.release() // the first error is the one to report
		}
	}()
	if n.engine, err = engine.New(); err != nil {
		return nil, err
	}
	if n.overlay, err = member.Listen(job, job.Rank(), job.Size(), s.PeerTimeout); err != nil {
		return nil, err
	}
	self.Control = n.overlay.Address()
	cards, err := exchangeCards(ctx, job, self)
	if err != nil {
		return nil, err
	}
	if err := n.overlay.Connect(ctx, column(cards, func(c card) string { return c.Control })); err != nil {
		return nil, err
	}

	// Connecting ends with an exchange, so no rank goes on before the overlay is whole.
	local := n.local(n.engine.Main())
	transports := s.transports(job.Size(), hub)
	for i := 0; s.Wrap != nil && i < len(transports); i++ {
		transports[i] = s.Wrap(transports[i])
	}
	endpoints, err := transport.Connect(ctx, local, job.Exchange, transports)
	if err != nil {
		return nil, err
	}

	n.hosts = column(cards, func(c card) string { return c.Host })
	n.matcher = match.New(match.Config{
		Rank: job.Rank(), Hosts: column(cards, func(c card) string { return c.Name }),
		Engine: n.engine, Memory: &n.memory, EagerLimit: s.Tuning.Eager, StallWarning: s.StallWarning,
		OnBreak: n.announceBreak, OnLaneEnd: n.laneEnded,
	})
	const worldContext = 1
	everyone := make([]int, job.Size())
	for rank := range everyone {
		everyone[rank] = rank
	}
	world := n.open(worldContext)
	n.pace = pace(cards, job.Rank(), hub != nil)
	n.engine.Start(endpoints, n.matcher, n.pace)
	n.overlay.Deliver(n.hear)
	return n.newGroup(world, everyone), nil
}

func exchangeCards(ctx context.Context, job *bootstrap.Job, self card) ([]card, error) {
	mine, _ := json.Marshal(self) // numbers and strings always encode
	all, err := job.Exchange(ctx, mine)
	if err != nil {
		return nil, err
	}
	cards := make([]card, len(all))
	for rank := range cards {
		if err := json.Unmarshal(all[rank], &cards[rank]); err != nil || len(cards[rank].Settings) != len(self.Settings) {
			return nil, fmt.Errorf("rank %d runs another release of Tutti", rank)
		}
		for i, setting := range cards[rank].Settings {
			if first := cards[0].Settings[i]; setting != first {
				return nil, fmt.Errorf("ranks differ in a setting: rank 0 has %s, rank %d has %s", first, rank, setting)
			}
		}
	}
	return cards, nil
}

func column(cards []card, field func(card) string) []string {
	values := make([]string, len(cards))
	for i, c := range cards {
		values[i] = field(c)
	}
	return values
}

// transports returns those to open, best first. A rank always reaches itself in process.
func (s *Settings) transports(size int, hub transport.Transport) []transport.Transport {
	if hub != nil && s.allows(hub.Name()) {
		if s.Tuning.Hosts != nil {
			return []transport.Transport{hub, tcp.New()}
		}
		return []transport.Transport{hub}
	}
	others := slices.DeleteFunc([]transport.Transport{shm.New(), tcp.New()}, func(t transport.Transport) bool {
		return size == 1 || !s.allows(t.Name())
	})
	return append([]transport.Transport{inproc.New()}, others...)
}

func pace(cards []card, rank int, goroutines bool) engine.Pace {
	var rivals []cores.Allowance
	for _, c := range cards {
		if c.Machine == cards[rank].Machine {
			rivals = append(rivals, c.Cores)
		}
	}
	usable := cores.Together(rivals...)
	if goroutines {
		usable = min(usable, runtime.GOMAXPROCS(0))
	}
	return engine.Pace{Crowded: len(rivals) > usable, Goroutines: goroutines}
}
