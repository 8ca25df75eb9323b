package rendezvous

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/fdlimit"
	"github.com/tutti-go/tutti/internal/pipenet"
	"github.com/tutti-go/tutti/internal/wire"
)

// Options are a rank's choices in joining. The zero value has the defaults.
type Options struct {
	// Interface names the network interface, or the subnet, on which peers reach this rank. The default
	// is the address by which it reached the rendezvous.
	Interface string

	// TLS encrypts every TCP connection.
	TLS bool

	// ConnectTimeout, if not 0, bounds the wait for a host to answer a dial.
	ConnectTimeout time.Duration

	// Starved, if not nil, is called again and again while a listener cannot accept a connection.
	Starved func(waited time.Duration, err error)
}

// A Job is one rank's membership of a job.
type Job struct {
	id       identity
	options  Options
	size     int
	first    int    // of a newcomer: the first rank that was admitted with it
	address  string // of the rendezvous, if that is on a network
	launched bool   // a launcher runs the rendezvous
	tracing  bool
	conn     net.Conn // to the rendezvous
	server   *Server  // the rendezvous, if this rank runs it
	route    route

	answering sync.WaitGroup

	mu     sync.Mutex
	lobby  *Server // for newcomers, if this rank runs that
	closed bool
}

// Join joins the job that the environment describes, and returns once all its ranks have, or a job
// that is under way has admitted this one.
func Join(ctx context.Context, options Options) (*Job, error) {
	p, err := detect()
	if err != nil {
		return nil, err
	}
	return p.join(ctx, options)
}

func (p placement) join(ctx context.Context, options Options) (*Job, error) {
	ip, err := interfaceAddress(options.Interface)
	if err != nil {
		return nil, err
	}
	if p.address == "" && p.board == nil {
		jobs, err := Local(ctx, 1, options)
		if err != nil {
			return nil, err
		}
		return jobs[0], nil
	}

	j := &Job{
		id: identity{secret: p.secret, rank: p.rank, tls: options.TLS}, options: options,
		size: p.size, address: p.address, launched: p.launcher != "",
	}
	switch {
	case p.board != nil && p.rank == 0:
		err = j.announce(ctx, p.board, ip)
	case p.board != nil:
		err = j.seek(ctx, p.board)
	case p.rank == 0 && !j.launched:
		err = j.host(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := j.enter(ctx, "tcp "+j.address, p.launcher == replacement); err != nil {
		j.Close()
		return nil, fmt.Errorf("join the job at %s: %w", j.address, err)
	}
	j.route = routeVia(j.conn, j.address, ip)
	return j, nil
}

func (j *Job) rendezvousID() identity {
	return identity{secret: j.id.secret, rank: rendezvousRank, tls: j.id.tls}
}

// host starts the rendezvous, unless the job's own is there already, as when this rank is a newcomer.
func (j *Job) host(ctx context.Context) error {
	l, err := listenRendezvous(j.address)
	if err == nil {
		j.server = serve(l, Config{Size: j.size}, j.rendezvousID(), byHand)
		return nil
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s=%s: %w", envAddr, j.address, fdlimit.Explain(err))
	}
	ctx, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	if j.conn, _ = j.Dial(ctx, rendezvousRank, "tcp "+j.address); j.conn == nil {
		return fmt.Errorf("%s=%s: the port belongs to another program or job: %w", envAddr, j.address, err)
	}
	return nil
}

// Local returns every rank of a job that lives in this process. It opens no socket.
func Local(ctx context.Context, size int, options Options) ([]*Job, error) {
	if size < 1 || size > maxRanks {
		return nil, fmt.Errorf("a job of %d ranks: want 1 to %d", size, maxRanks)
	}
	pipes, secret := new(pipenet.Network), rand.Text()
	l := pipes.Listen()
	jobs := make([]*Job, size)
	for rank := range jobs {
		jobs[rank] = &Job{id: identity{secret: secret, rank: rank, tls: options.TLS}, options: options, size: size, route: route{pipes: pipes}}
	}
	jobs[0].server = serve(l, Config{Size: size}, jobs[0].rendezvousID(), byHand)
	entries, ctx := errgroup.WithContext(ctx)
	turn := make(chan bool, maxPending/2) // or the gate would take some for silent strangers
	for _, j := range jobs {
		turn <- true
		entries.Go(func() (err error) {
			j.conn, err = j.Dial(ctx, rendezvousRank, "pipe "+l.Addr().String())
			if <-turn; err != nil {
				return err
			}
			return j.enter(ctx, "", false)
		})
	}
	if err := entries.Wait(); err != nil {
		for _, j := range jobs {
			j.Close()
		}
		return nil, err
	}
	return jobs, nil
}

// enter connects to the rendezvous, unless that is done, and takes this rank's seat.
func (j *Job) enter(ctx context.Context, address string, newcomer bool) error {
	if j.conn == nil {
		err := persist(ctx, func() (err error) {
			j.conn, err = j.Dial(ctx, rendezvousRank, address)
			return err
		})
		if err != nil {
			return err
		}
	}
	r, err := call(ctx, j.conn, request{Join: &joining{Size: j.size, Newcomer: newcomer}})
	j.id.job, j.tracing = r.Job, r.Tracing
	if r.First > 0 {
		if r.Rank < r.First || r.Rank >= r.Size || r.Size > maxRanks {
			return fmt.Errorf("the rendezvous made this rank %d of %d", r.Rank, r.Size)
		}
		j.id.rank, j.first, j.size = r.Rank, r.First, r.Size
	}
	return err
}

// persist repeats an attempt to reach rank 0, which may start late, until it succeeds or is futile.
func persist(ctx context.Context, attempt func() error) error {
	var lastErr error
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := attempt()
		if _, futile := errors.AsType[stranger](err); err == nil || futile || fdlimit.Hit(err) {
			return fdlimit.Explain(err)
		}
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("rank 0 is missing (%s): %w", lastErr.Error(), ended(ctx))
		case <-time.After(pause):
		}
	}
}

// Newcomer reports whether this rank was admitted to a job that was under way. Its number is then a
// new one, and the size counts every rank that the job has ever had.
func (j *Job) Newcomer() bool { return j.first > 0 }

// Rank returns this rank's number, from 0.
func (j *Job) Rank() int { return j.id.rank }

// Size returns the number of ranks.
func (j *Job) Size() int { return j.size }

// Exchange gives this rank's card, and returns every rank's once all have given theirs. If ctx ends
// first, the exchange fails on all ranks with an error that lists the missing. A newcomer gets no
// card for a rank that is gone.
func (j *Job) Exchange(ctx context.Context, card []byte) ([][]byte, error) {
	card = append([]byte{}, card...) // nil would read as no card
	r, err := call(ctx, j.conn, request{Card: &card})
	switch {
	case err != nil && j.Newcomer():
		return nil, fmt.Errorf("%w: %w", ErrTurnedBack, err)
	case j.Newcomer():
		r.Cards, err = j.unbundle(r.Cards)
	}
	if err == nil && len(r.Cards) != j.size {
		err = fmt.Errorf("the rendezvous sent %d cards for %d ranks", len(r.Cards), j.size)
	}
	return r.Cards, err
}

// call sends a request to the rendezvous and returns the reply.
func call(ctx context.Context, conn net.Conn, req request) (reply, error) {
	stop := context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Now().Add(lastWords)) // the read below reports any failure
		_ = wire.Write(conn, request{Quit: context.Cause(ctx).Error()})
	})
	var r reply
	err := wire.Write(conn, req)
	if err == nil {
		err = wire.Read(conn, &r, maxReply)
	}
	switch quit := !stop(); {
	case quit && r.Error != "":
		return r, fault.Reword(ctx.Err(), r.Error)
	case quit:
		return r, ended(ctx)
	case err != nil:
		return r, fmt.Errorf("lost the rendezvous, which rank 0 or the launcher runs: %w", err)
	case r.Error != "":
		return r, errors.New(r.Error)
	}
	return r, nil
}

// Close leaves the rendezvous. It does not close what Listen and Dial returned.
func (j *Job) Close() error {
	if j.conn != nil {
		j.conn.Close()
	}
	j.answering.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	var errs []error
	for _, s := range []*Server{j.server, j.lobby} {
		if s != nil {
			errs = append(errs, s.Close())
		}
	}
	return errors.Join(errs...)
}

// ended returns the error of a context that has ended, in the words of its cause.
func ended(ctx context.Context) error {
	return fault.Reword(ctx.Err(), context.Cause(ctx).Error())
}
