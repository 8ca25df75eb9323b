package launch

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// A Policy says what becomes of a job when a rank fails.
type Policy string

// The policies. The empty one is Abort too.
const (
	Abort    Policy = "abort"    // end the job
	Continue Policy = "continue" // let the other ranks go on
	Replace  Policy = "replace"  // and start a process that they may admit in its place
)

func (p Policy) goesOn() bool { return p == Continue || p == Replace }

// recovery is the part of a supervisor's state that serves jobs which go on after failures.
type recovery struct {
	policy      Policy
	maxRestarts int

	joined       bool // ranks have called Init, and so say whom they go on without
	restarts     int
	replacements map[int]bool // the ranks whose running process is one
	dismissed    bool         // those were never admitted, and have been told to end
}

// goOnWithout deals with an exit. A replacement that was never admitted has no say in the job's status.
func (s *supervisor) goOnWithout(e exit) {
	blames, admitted := s.roster.exited(e.rank, e.how())
	member := !s.replacements[e.rank] || admitted && (!s.dismissed || !e.failed())
	s.joined = s.joined || admitted
	delete(s.replacements, e.rank)
	if member {
		s.inquiry.supersede(e, blames)
	}
	switch {
	case s.cause != nil || s.dismissed:
	case !s.hasMembers():
		// News of an admission may still be on its way.
		s.dismiss = time.After(reportGrace)
	case !e.failed():
	case s.policy == Continue || errors.Is(e.Err, errLost):
		s.note(fmt.Sprintf("%v; the job goes on without it", e))
	case s.restarts == s.maxRestarts:
		s.note(fmt.Sprintf("%v; the job goes on without it, having reached --max-restarts %d", e, s.maxRestarts))
	default:
		s.restarts++
		s.note(fmt.Sprintf("%v; starting replacement %d of at most %d", e, s.restarts, s.maxRestarts))
		s.running++
		s.replacements[e.rank] = true
		s.roster.replace(e.rank)
	}
}

// hasMembers reports whether any running process is part of the job.
func (s *supervisor) hasMembers() bool {
	for rank := range s.replacements {
		if s.roster.admitted(rank) {
			return true
		}
	}
	return s.running > len(s.replacements)
}

// dismissNewcomers ends the replacements that nobody is left to admit.
func (s *supervisor) dismissNewcomers() {
	if s.cause == nil && s.running > 0 && !s.hasMembers() {
		s.dismissed = true
		s.ranks.signal(syscall.SIGTERM)
		s.kill = time.After(killGrace)
	}
}
