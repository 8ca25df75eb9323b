package bootstrap

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/tutti-go/tutti/internal/fault"
	"github.com/tutti-go/tutti/internal/fdlimit"
	"github.com/tutti-go/tutti/internal/pipenet"
	"github.com/tutti-go/tutti/internal/wire"
)

// A Job is one rank's membership of a job.
type Job struct {
	id     identity
	size   int
	conn   net.Conn // to the rendezvous
	server *Server  // the rendezvous, if this rank runs it
	route  route
	blame  sync.Once
}

// Join joins the job that the environment describes, waiting for its rendezvous to appear.
// Peers reach this rank at the address by which it reached the rendezvous, unless iface names a
// network interface or a subnet.
func Join(ctx context.Context, iface string) (*Job, error) {
	p, err := detect()
	if err != nil {
		return nil, err
	}
	ip, err := interfaceAddress(iface)
	if err != nil {
		return nil, err
	}
	if p.size == 1 {
		jobs, err := Local(ctx, 1)
		if err != nil {
			return nil, err
		}
		return jobs[0], nil
	}

	j := &Job{id: identity{secret: p.secret, rank: p.rank}, size: p.size}
	if p.serves {
		l, err := listenRendezvous(p.address)
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("%s=%s: the port belongs to another program or job, or rank 0 is given twice: %w",
				envAddr, p.address, err)
		} else if err != nil {
			return nil, fmt.Errorf("%s=%s: %w", envAddr, p.address, fdlimit.Explain(err))
		}
		j.server = serve(l, p.size, p.secret, true)
	}
	if err := j.enter(ctx, "tcp "+p.address); err != nil {
		j.Close()
		return nil, fmt.Errorf("join the job at %s: %w", p.address, err)
	}
	j.route = routeVia(j.conn, p.address, ip)
	return j, nil
}

// Local returns every rank of a job that lives in this process. It opens no socket.
func Local(ctx context.Context, size int) ([]*Job, error) {
	if size < 1 || size > maxRanks {
		return nil, fmt.Errorf("a job of %d ranks: want 1 to %d", size, maxRanks)
	}
	pipes, secret := new(pipenet.Network), rand.Text()
	l := pipes.Listen()
	jobs := make([]*Job, size)
	for rank := range jobs {
		jobs[rank] = &Job{id: identity{secret: secret, rank: rank}, size: size, route: route{pipes: pipes}}
	}
	jobs[0].server = serve(l, size, secret, true)
	for _, j := range jobs {
		if err := j.enter(ctx, "pipe "+l.Addr().String()); err != nil {
			for _, j := range jobs {
				j.Close()
			}
			return nil, err
		}
	}
	return jobs, nil
}

// enter connects to the rendezvous and takes this rank's seat.
func (j *Job) enter(ctx context.Context, address string) error {
	var lastErr error
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		conn, err := j.Dial(ctx, rendezvousRank, address)
		if err == nil {
			j.conn = conn
			break
		}
		if _, futile := errors.AsType[stranger](err); futile || fdlimit.Hit(err) {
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
	r, err := j.call(ctx, request{Size: j.size})
	j.id.job = r.Job
	return err
}

// Rank returns this rank's number, from 0.
func (j *Job) Rank() int { return j.id.rank }

// Size returns the number of ranks.
func (j *Job) Size() int { return j.size }

// Exchange gives this rank's card, of at most 32 KiB, and returns every rank's once all have given
// theirs. If ctx ends first, the exchange fails on all ranks with an error that lists the missing.
func (j *Job) Exchange(ctx context.Context, card []byte) ([][]byte, error) {
	card = append([]byte{}, card...) // nil would read as no card
	r, err := j.call(ctx, request{Card: &card})
	if err == nil && len(r.Cards) != j.size {
		err = fmt.Errorf("the rendezvous sent %d cards for %d ranks", len(r.Cards), j.size)
	}
	return r.Cards, err
}

func (j *Job) call(ctx context.Context, req request) (reply, error) {
	stop := context.AfterFunc(ctx, func() {
		_ = j.conn.SetDeadline(time.Now().Add(lastWords)) // the read below reports any failure
		_ = wire.Write(j.conn, request{Quit: context.Cause(ctx).Error()})
	})
	var r reply
	err := wire.Write(j.conn, req)
	if err == nil {
		err = wire.Read(j.conn, &r, maxReply)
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

// Blame tells the launcher that this rank has run into another's failure, so that it is not taken
// for the cause if it exits first. Only the first call counts.
func (j *Job) Blame(rank int) {
	j.blame.Do(func() {
		_ = j.conn.SetWriteDeadline(time.Now().Add(lastWords))
		_ = wire.Write(j.conn, request{Blame: &rank}) // without a launcher, nobody listens
	})
}

// Close leaves the rendezvous. It does not close what Listen and Dial returned.
func (j *Job) Close() error {
	if j.conn != nil {
		j.conn.Close()
	}
	if j.server != nil {
		return j.server.Close()
	}
	return nil
}

// ended returns the error of a context that has ended, in the words of its cause.
func ended(ctx context.Context) error {
	return fault.Reword(ctx.Err(), context.Cause(ctx).Error())
}
