package rendezvous

import (
	"fmt"
	"slices"
)

// The lobby is where the server keeps newcomers until a rank of the running job recruits them.

// openLobby is called when a rank of a running job has asked for newcomers. If this server was started
// by hand as that of a new job's rank 0, then that rank and those who have joined it are the newcomers.
func (s *Server) openLobby() {
	if !s.byHand || s.lobbyOnly {
		return
	}
	s.lobbyOnly = true
	if m := s.forming; m != nil {
		for _, g := range m.waiting {
			g.meeting, g.waits = nil, false
		}
		s.lobby, s.forming = m.waiting, nil
	}
}

func (s *Server) leaveLobby(g *guest) bool {
	i := slices.Index(s.lobby, g)
	if i >= 0 {
		s.lobby = slices.Delete(s.lobby, i, i+1)
	}
	return i >= 0
}

// recruit starts a meeting of the sponsor with the newcomers that have waited longest.
func (s *Server) recruit(sponsor *guest, r recruiting) {
	s.openLobby()
	first := max(s.nextRank, r.Known)
	if r.Newcomers < 1 || r.Newcomers > len(s.lobby) || first > maxRanks-r.Newcomers {
		sponsor.tell(reply{Error: fmt.Sprintf("%d newcomers are wanted, but %d wait", r.Newcomers, len(s.lobby))})
		return
	}
	m := newMeeting(1 + r.Newcomers)
	m.job, m.sponsored, s.nextRank = r.Job, true, first+r.Newcomers
	for seat, g := range append([]*guest{sponsor}, s.lobby[:r.Newcomers]...) {
		m.guests[seat], g.meeting, g.seat = g, m, seat
		if seat > 0 {
			s.replaces[first+seat-1] = g.rank
		}
		g.tell(reply{Job: m.job, Tracing: s.config.Trace != nil, Rank: first + seat - 1, First: first, Size: s.nextRank})
	}
	s.lobby = slices.Delete(s.lobby, 0, r.Newcomers)
}
