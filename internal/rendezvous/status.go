package rendezvous

import "context"

// Status asks every rank what it is doing, and returns the answers that arrive before ctx ends, by the
// launcher's numbering. A rank that is starting, or waits to be admitted, has an empty answer. One that
// is stopped, or is not between Init and Close, has none.
func (s *Server) Status(ctx context.Context) map[int][]byte {
	s.mu.Lock()
	s.questions++
	question, answers, pending := s.questions, make(map[int][]byte), 0
	arrivals := make(chan answered, len(s.latest))
	s.asking[question] = arrivals
	for rank, g := range s.latest {
		switch {
		case !s.guests[g]:
		case g.started:
			g.tell(reply{Question: question})
			pending++
		default:
			answers[rank] = []byte{}
		}
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.asking, question)
	}()

	for ; pending > 0; pending-- {
		select {
		case a := <-arrivals:
			answers[a.rank] = a.status
		case <-ctx.Done():
			return answers
		}
	}
	return answers
}

type answered struct {
	rank   int
	status []byte
}

// RankOf returns the launcher's number for a rank of the job. They differ for a replacement, which the
// job numbers anew.
func (s *Server) RankOf(jobRank int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rankOf(jobRank)
}

func (s *Server) rankOf(jobRank int) int {
	if rank, replaced := s.replaces[jobRank]; replaced {
		return rank
	}
	return jobRank
}

// Started reports whether the latest process of a rank has got through its start-up. A replacement
// has not while it waits to be admitted.
func (s *Server) Started(rank int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.latest[rank]
	return g != nil && g.started
}
