package collectives

import (
	"cmp"
	"math/bits"

	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/schedule"
)

// maxFlat is the most ranks in an island. Each has a connection to every other, and reads its memory
// in every round.
const maxFlat = 16

// islands divides the ranks of a communicator into sets that share memory, alike on every rank.
type islands struct {
	ranks  [][]int // by island and seat, in ascending order
	places []place // by rank
	widest int     // the most ranks in one
}

type place struct{ island, seat int }

func findIslands(g *group.Group) islands {
	domains := make([]string, g.Size())
	for rank := range domains {
		domains[rank] = g.Channel().Engine().Endpoints().Domain(g.Channel().Member(rank))
	}
	return newIslands(domains, cmp.Or(g.Settings().Tuning.Flat, maxFlat), g.Settings().Reproducible)
}

// newIslands divides ranks by their domains of shared memory. An empty domain is none.
func newIslands(domains []string, most int, ordered bool) islands {
	s := islands{ranks: byDomain(domains, most), places: make([]place, len(domains))}
	if ordered && len(s.ranks) > 1 {
		s.ranks = bySubtree(domains, most)
	}
	for island, ranks := range s.ranks {
		s.widest = max(s.widest, len(ranks))
		for seat, rank := range ranks {
			s.places[rank] = place{island, seat}
		}
	}
	return s
}

// byDomain makes an island of each domain, or several of nearly one size.
func byDomain(domains []string, most int) (sets [][]int) {
	members := make(map[string][]int)
	for rank, domain := range domains {
		members[domain] = append(members[domain], rank)
	}
	for rank, domain := range domains {
		switch all := members[domain]; {
		case domain == "":
			sets = append(sets, []int{rank})
		case all[0] == rank:
			n := (len(all) + most - 1) / most
			for i := range n {
				sets = append(sets, all[schedule.Share(len(all), n, i):schedule.Share(len(all), n, i+1)])
			}
		}
	}
	return sets
}

// bySubtree makes islands that are subtrees of the reproducible order, and whose own tree is the rest
// of it: aligned runs of one power of two, the longest that no domain's edge cuts.
func bySubtree(domains []string, most int) (sets [][]int) {
	width := 1 << (bits.Len(uint(most)) - 1)
	for rank := 1; rank < len(domains); rank++ {
		if domains[rank] == "" || domains[rank] != domains[rank-1] {
			width = min(width, rank&-rank)
		}
	}
	for rank := range domains {
		if rank%width == 0 {
			sets = append(sets, nil)
		}
		sets[rank/width] = append(sets[rank/width], rank)
	}
	return sets
}

// column appends to runs at most n bytes from lo on of the block of each island's rank in a seat.
// An island without that seat gets an empty run.
func (s *islands) column(runs, blocks [][]byte, seat, lo, n int) [][]byte {
	for _, ranks := range s.ranks {
		var run []byte
		if seat < len(ranks) {
			run = part(blocks[ranks[seat]], lo, n)
		}
		runs = append(runs, run)
	}
	return runs
}
