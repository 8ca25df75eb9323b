package arena

import (
	"context"
	"errors"

	"github.com/tutti-go/tutti/internal/segment"
	"github.com/tutti-go/tutti/transport"
)

// Between processes a rank offers a buffer as a stretch of its whole segment. The key of that stays the
// same from call to call, and so needs neither making nor unpacking again. Within a process each offer
// is a region of its own, whose release waits for the peers that hold it.

// A stretch is how one buffer is offered.
type stretch struct {
	start, size int // 0 bytes for none
	key         key
}

type key struct {
	size  uint8
	bytes [63]byte
}

// An offering is this rank's side of a stretch.
type offering struct {
	stretch
	place  segment.Place    // that the key names, between processes
	region transport.Region // within a process
}

// describe readies the offer of a buffer, and reports whether the members can reach it.
func (a *Arena) describe(o *offering, b []byte) bool {
	switch o.size = len(b); {
	case len(b) == 0:
		return true
	case a.maps == transport.MapsAll:
		o.region = a.group.Memory().Register(b)
		o.key.size = uint8(len(o.region.AppendKey(o.key.bytes[:0])))
		return true
	}
	whole, place, start := segment.Around(b)
	if o.start = start; whole != nil && place != o.place {
		region := a.group.Memory().Register(whole)
		o.place, o.key.size = place, uint8(len(region.AppendKey(o.key.bytes[:0])))
		region.Release() // a lane between processes maps by the place alone
	}
	return whole != nil
}

// offer publishes two buffers in the coming round, if the members can reach both.
func (a *Arena) offer(src, dst []byte) bool {
	d := &a.direct
	if !a.describe(&d.offerings[0], src) || !a.describe(&d.offerings[1], dst) {
		return false
	}
	d.round, a.flags = a.round+1, offered
	for i := range d.offerings {
		// A line that is not written stays in the peers' caches.
		if shown, s := &a.mine.control.offers[d.round&1][i], &d.offerings[i].stretch; *shown != *s {
			*shown = *s
		}
	}
	return true
}

// retract ends an offer. After a failure peers may still be reading the buffers, which the program is
// about to reuse; they check the mark before they trust what they have read.
func (a *Arena) retract(failed bool) {
	d := &a.direct
	if failed {
		a.mine.control.gaveUp.Store(d.round)
	}
	for i := range d.offerings {
		d.offerings[i].region.Release()
		d.offerings[i].region = transport.Region{}
	}
}

// A view is a member's memory, by the last key that it has offered for one of its buffers.
type view struct {
	key    key
	remote transport.Remote
}

// open returns the buffer that a member has offered in the last round.
func (a *Arena) open(ctx context.Context, m *member, which int) ([]byte, error) {
	s, v := m.control.offers[a.round&1][which], &m.views[which]
	if s.size == 0 {
		return nil, nil
	}
	if v.key != s.key || v.remote.Mapped == nil {
		v.remote.Close()
		v.key = s.key
		if err := a.unpack(ctx, m, v.key.bytes[:min(int(v.key.size), len(v.key.bytes))], &v.remote); err != nil {
			return nil, err
		}
	}
	if s.start < 0 || s.size < 0 || s.size > len(v.remote.Mapped)-s.start {
		return nil, errors.New("a peer has offered more than its key names")
	}
	return v.remote.Mapped[s.start:][:s.size:s.size], nil
}
