package launch

import "fmt"

// An inquiry finds the first cause of a job's failure. The order of exits misleads: a rank that
// loses a peer can exit before the peer has. So each rank says whom it blames, and the inquiry
// follows that chain from the first failure that it hears of.
//
// It does no I/O and has no clock. The zero value is ready to use.
type inquiry struct {
	exits map[int]testimony // by rank
	order []int             // of those exits
	first *testimony        // the first failure
}

type testimony struct {
	exit
	blames int // a rank, or -1
}

func (q *inquiry) record(e exit, blames int) {
	if q.exits == nil {
		q.exits = map[int]testimony{}
	}
	t := testimony{e, blames}
	q.exits[e.rank], q.order = t, append(q.order, e.rank)
	if q.first == nil && e.failed() {
		q.first = &t
	}
}

// supersede records an exit in a job that goes on after failures. For all that is known, the rank has
// outlived the earlier ones, so they matter only if it blames them.
func (q *inquiry) supersede(e exit, blames int) {
	q.first = nil
	q.record(e, blames)
}

// review replaces the guess of supersede, once all have exited, by what the ranks have said. A failure
// stands unless the job has dropped the rank, or one that ran into it has ended well nonetheless.
func (q *inquiry) review(dropped func(rank int) bool) {
	borne := map[int]bool{}
	for _, t := range q.exits {
		borne[t.blames] = borne[t.blames] || !t.failed()
	}
	q.first = nil
	for _, rank := range q.order {
		if t := q.exits[rank]; t.failed() && !borne[rank] && !dropped(rank) {
			q.first = &t
			return
		}
	}
}

func (q *inquiry) hasExited(rank int) bool {
	_, ok := q.exits[rank]
	return ok
}

// verdict returns the job's failure as far as it is known, or nil if no rank has failed. It is not
// final while the chain of blame ends at a rank that is still running.
func (q *inquiry) verdict() (final bool, err error) {
	if q.first == nil {
		return false, nil
	}
	// The chain may pass through ranks that exited with status 0, which cannot be the job's.
	last, lastFailed := *q.first, *q.first
	seen := map[int]bool{}
	for last.blames >= 0 && !seen[last.rank] {
		seen[last.rank] = true
		next, exited := q.exits[last.blames]
		if !exited {
			return false, errorf(lastFailed.status(), "%v, blaming rank %d, which was still running", lastFailed.exit, last.blames)
		}
		if last = next; last.failed() {
			lastFailed = last
		}
	}
	if last.failed() {
		return true, errorf(last.status(), "%v", last.exit)
	}
	victim := fmt.Sprintf("rank %d, which then %s", lastFailed.rank, lastFailed.how())
	return true, errorf(lastFailed.status(), "%v while it was still needed by %s", last.exit, victim)
}
