package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Place returns for each rank the index of its host. If ranks is 0 there is one for each slot, and
// if perHost is not 0 every host has that many slots.
//
// Ranks fill one host's slots before the next's, or with roundRobin go to the hosts in turn. When
// all slots are taken the placement starts over, leaving out the hosts that have reached MaxSlots.
func Place(hosts []Host, ranks, perHost int, roundRobin bool) ([]int, error) {
	if len(hosts) == 0 {
		return nil, errors.New("no hosts to place ranks on")
	}
	if perHost < 0 || perHost > maxRanks {
		return nil, fmt.Errorf("%d ranks on each host: want 1 to %d", perHost, maxRanks)
	}
	open := make([]*vacancy, len(hosts))
	var slots, room int64
	for i, h := range hosts {
		v := &vacancy{host: i, slots: cmp.Or(perHost, max(h.Slots, 1)), room: cmp.Or(h.MaxSlots, maxRanks)}
		if ranks == 0 && v.slots > v.room {
			return nil, fmt.Errorf("%d ranks on %s: its max_slots is %d", v.slots, h.Name, v.room)
		}
		open[i], slots, room = v, slots+int64(v.slots), room+int64(v.room)
	}
	switch total := cmp.Or(int64(ranks), slots); {
	case total < 0 || total > maxRanks:
		return nil, fmt.Errorf("%d ranks: want 1 to %d", total, maxRanks)
	case total > room:
		return nil, fmt.Errorf("%d ranks: the hosts' max_slots allow only %d", total, room)
	default:
		ranks = int(total)
	}

	placement := make([]int, 0, ranks)
	for len(placement) < ranks {
		placement = appendLap(placement, open, ranks, roundRobin)
		open = slices.DeleteFunc(open, func(v *vacancy) bool { return v.room == 0 })
	}
	return placement, nil
}

// A vacancy is what a host can still take.
type vacancy struct {
	host  int
	slots int // in each lap
	free  int // in this lap
	room  int // in all
}

// appendLap fills every slot once, or stops when the placement has all the ranks.
func appendLap(placement []int, open []*vacancy, ranks int, roundRobin bool) []int {
	for _, v := range open {
		v.free = min(v.slots, v.room)
	}
	for open = slices.Clone(open); len(open) > 0 && len(placement) < ranks; {
		for _, v := range open {
			n := min(v.free, ranks-len(placement))
			if roundRobin {
				n = min(n, 1)
			}
			for range n {
				placement = append(placement, v.host)
			}
			v.free, v.room = v.free-n, v.room-n
		}
		open = slices.DeleteFunc(open, func(v *vacancy) bool { return v.free == 0 })
	}
	return placement
}
