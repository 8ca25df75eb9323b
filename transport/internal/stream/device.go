package stream

import (
	"errors"
	"slices"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/transport"
)

// What a lane does about memory that the CPU cannot touch.

// deviceBudget is roughly how many bytes one call has a device move.
const deviceBudget = 256 << 20

var errUnmappedDevice = errors.New("a device's memory cannot travel on this lane without being staged")

func onDevice(s *transport.Segment) bool { return s.Device != nil || s.Remote.Device != nil }

// copyOnDevice has a device make the next stretch of a put or get, as one list.
func (l *Lane) copyOnDevice(o *op) int {
	device, moves, held := o.list[o.at].Remote.Device, l.out.moves[:0], l.out.held[:0]
	if device == nil {
		device = o.list[o.at].Device
	}
	var err error
	for left := deviceBudget; left > 0 && err == nil && o.nextIsMapped() && onDevice(&o.list[o.at]); {
		s := o.take(left)
		if len(held) == 0 || held[len(held)-1] != s.Remote {
			if !s.Remote.Hold() {
				err = transport.ErrStale
				break
			}
			held = append(held, s.Remote)
		}
		m := transport.Move{Dst: s.Remote.Mapped[s.Offset:][:len(s.Local)], Src: s.Local, DstOn: s.Remote.Device, SrcOn: s.Device}
		if o.kind == opGet {
			m = transport.Move{Dst: m.Src, Src: m.Dst, DstOn: m.SrcOn, SrcOn: m.DstOn}
		}
		moves, left = append(moves, m), left-len(s.Local)
	}
	if err == nil {
		err = device.Copy(moves)
	}
	for _, remote := range held {
		remote.Drop()
	}
	clear(moves)
	clear(held)
	l.out.moves, l.out.held = moves, held
	switch {
	case err != nil:
		l.finish(err)
	case o.at < len(o.list):
		return pollBudget
	}
	return 0 // so that the op ends in the same call
}

// A relay is a part of a frame that stands in for a device's memory.
type relay struct {
	region         transport.Region
	device         transport.Device
	memory, bounce []byte
}

// addRelay adds a stand-in for some memory of a device.
func (p *parts) addRelay(region transport.Region, device transport.Device, memory []byte) {
	if p.bounce == nil {
		p.bounce = make([]byte, 0, maxPayload)
	}
	if n := len(p.bounce); len(memory) <= cap(p.bounce)-n { // otherwise the frame is bad, as its sum will show
		p.bounce = p.bounce[:n+len(memory)]
		p.relays = append(p.relays, relay{region, device, memory, p.bounce[n:]})
		p.add(p.bounce[n:])
	}
}

// relay copies the stand-ins to their devices, or from them, and reports whether it could.
func (p *parts) relay(toDevice bool) bool {
	for rest := p.relays; len(rest) > 0; {
		first := rest[0]
		n := slices.IndexFunc(rest, func(r relay) bool { return r.region != first.region })
		if n < 0 {
			n = len(rest)
		}
		moves := make([]transport.Move, n)
		for i, r := range rest[:n] {
			if moves[i] = (transport.Move{Dst: r.bounce, Src: r.memory, SrcOn: r.device}); toDevice {
				moves[i] = transport.Move{Dst: r.memory, Src: r.bounce, DstOn: r.device}
			}
		}
		if _, live := first.region.Hold(); !live {
			return false
		}
		err := first.device.Copy(moves)
		if first.region.Drop(); err != nil {
			return false
		}
		rest = rest[n:]
	}
	return true
}

// applyOn carries out an atomic on a device's memory. It is atomic because the lanes of a rank do all
// such atomics for it, one at a time.
func applyOn(device transport.Device, memory []byte, offset uint64, a *transport.Atomic) (valid bool) {
	if len(memory) < 8 || offset > uint64(len(memory)-8) {
		return false
	}
	word, copied := memory[offset:][:8], elem.Aligned(8, 8)
	return device.Copy([]transport.Move{{Dst: copied, Src: word, SrcOn: device}}) == nil && apply(copied, 0, a) &&
		device.Copy([]transport.Move{{Dst: word, Src: copied, DstOn: device}}) == nil
}
