package launch

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/tutti-go/tutti/internal/launch/inspect"
)

// None of these waits is on the path of a job that ends well and leaves nothing behind.
const (
	// reportGrace lets the other ranks print their own errors after a failure.
	reportGrace = 250 * time.Millisecond
	// blameGrace replaces it while a blamed rank has yet to exit, and so to give its status.
	blameGrace = 2 * time.Second
	// killGrace lies between a terminating signal and SIGKILL.
	killGrace = 5 * time.Second
	// strayGrace lets processes that the ranks left behind, such as a tee, finish writing.
	strayGrace = 250 * time.Millisecond
)

// A rankSet is the running ranks of a job, wherever they are.
type rankSet interface {
	// signal sends sig to every rank that has not exited.
	signal(sig syscall.Signal)
	// drained returns a channel that is closed once all output has been passed on.
	drained() <-chan struct{}
	// sweep kills whatever the ranks left behind.
	sweep()
}

// A roster is what the rendezvous knows of the ranks.
type roster interface {
	// exited records an exit, and returns the rank that this one blames, or -1, and whether it was admitted.
	exited(rank int, how string) (blames int, admitted bool)
	// admitted reports whether a rank's running process has got into the job, as a replacement has
	// once the others have taken it in.
	admitted(rank int) bool
	// dropped reports whether the others have shrunk the job to go on without a rank that has exited.
	dropped(rank int) bool
	// replace starts another process for a rank that has exited.
	replace(rank int)
	// describe returns a table of what the ranks are doing, or "" if none has ever said.
	describe() string
}

// A supervisor decides the fate of one job.
type supervisor struct {
	ranks   rankSet
	roster  roster
	size    int
	timeout time.Duration
	note    func(text string) // tells the user, without waiting
	recovery

	exits      <-chan exit // one for each process
	signals    <-chan os.Signal
	outputLost <-chan error

	running  int // processes
	inquiry  inquiry
	failedAt time.Time
	cause    error // once set, the job is being ended for this reason

	// Each of these is nil until it is armed.
	deadline, terminate, dismiss, kill, abandon <-chan time.Time
}

// run supervises the job to its end, and returns the first cause of its failure.
func (s *supervisor) run(ctx context.Context) error {
	s.running, s.replacements = s.size, map[int]bool{}
	if s.timeout > 0 {
		s.deadline = time.After(s.timeout)
	}
	cancelled := ctx.Done()
	var drained <-chan struct{} // nil until every rank has exited
	var sweep <-chan time.Time
	for {
		select {
		case e := <-s.exits:
			s.rankExited(e)
			if s.running == 0 {
				drained, sweep = s.ranks.drained(), time.After(strayGrace)
			}
		case <-s.terminate:
			s.end(nil, syscall.SIGTERM)
		case <-s.dismiss:
			s.dismissNewcomers()
		case <-s.deadline:
			if s.cause == nil {
				s.note(s.roster.describe())
			}
			s.interrupt(s.timedOut(), syscall.SIGTERM)
		case <-cancelled:
			cancelled = nil
			s.interrupt(context.Cause(ctx), syscall.SIGTERM)
		case sig := <-s.signals:
			s.forward(sig.(syscall.Signal))
		case err := <-s.outputLost:
			s.end(err, syscall.SIGTERM)
		case <-s.kill:
			s.ranks.signal(syscall.SIGKILL)
		case <-sweep:
			s.ranks.sweep()
		case <-drained:
			return s.result()
		case <-s.abandon:
			return s.result()
		}
	}
}

func (s *supervisor) rankExited(e exit) {
	s.running--
	if s.policy.goesOn() {
		s.goOnWithout(e)
		return
	}
	blames, _ := s.roster.exited(e.rank, e.how())
	s.inquiry.record(e, blames)
	final, failure := s.inquiry.verdict()
	if failure == nil || s.cause != nil {
		return
	}
	if s.failedAt.IsZero() {
		s.failedAt = time.Now()
	}
	grace := blameGrace
	if final {
		grace = reportGrace
	}
	s.terminate = time.After(grace - time.Since(s.failedAt))
}

func (s *supervisor) forward(sig syscall.Signal) {
	if s.cause != nil || !terminates(sig) {
		s.ranks.signal(sig) // otherwise end sends it
	}
	if terminates(sig) {
		s.interrupt(interrupted(sig), sig)
	}
}

// interrupt ends the job on an order from outside. Such an order must work even if nobody reads the
// output, so it also sets a time after which the rest of that is dropped.
func (s *supervisor) interrupt(cause error, sig syscall.Signal) {
	s.end(cause, sig)
	if s.abandon == nil {
		s.abandon = time.After(killGrace + time.Second)
	}
}

// end starts to end the job, unless that has begun. A failure that is fatal takes precedence over
// cause, having come first; exits from here on are the launcher's own doing, and are not blamed.
func (s *supervisor) end(cause error, sig syscall.Signal) {
	if s.cause != nil {
		return
	}
	if _, failure := s.inquiry.verdict(); failure != nil && !s.policy.goesOn() {
		cause = failure
	}
	s.cause = cause
	s.ranks.signal(sig)
	s.kill = time.After(killGrace)
}

func (s *supervisor) result() error {
	if s.cause != nil {
		return s.cause
	}
	if s.joined {
		s.inquiry.review(s.roster.dropped)
	}
	_, failure := s.inquiry.verdict()
	return failure
}

func (s *supervisor) timedOut() error {
	var running []int
	for rank := range s.size {
		if !s.inquiry.hasExited(rank) || s.replacements[rank] {
			running = append(running, rank)
		}
	}
	if len(running) == 0 {
		return errorf(statusTimeout, "timed out after %v with output still to write", s.timeout)
	}
	return errorf(statusTimeout, "timed out after %v with %s still running", s.timeout, inspect.Ranks(running))
}
