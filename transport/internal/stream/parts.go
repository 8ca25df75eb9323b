package stream

import (
	"fmt"

	"github.com/tutti-go/tutti/transport"
)

// A part is a run of a frame's bytes.
type part struct {
	size   int
	memory []byte           // nil for bytes that have no place: dropped if read, zero if written
	region transport.Region // if set, memory may be touched only while this is held
}

// parts is a frame, or the rest of one, on its way through a pipe in either direction.
type parts struct {
	list   []part
	next   int  // the first that has bytes left
	missed bool // some bytes had no place in a region

	vector  [][]byte
	held    []transport.Region
	filler  []byte
	relays  []relay
	relayed []transport.Segment // room for their list
	bounce  []byte
}

func (p *parts) reset() {
	clear(p.list)
	p.list, p.next, p.missed = p.list[:0], 0, false
	if len(p.relays) > 0 {
		clear(p.relays)
		p.relays, p.bounce = p.relays[:0], p.bounce[:0]
	}
}

func (p *parts) empty() bool { return p.next == len(p.list) }

func (p *parts) add(b []byte) {
	if len(b) > 0 {
		p.list = append(p.list, part{size: len(b), memory: b})
	}
}

func (p *parts) addNowhere(size int) {
	if size > 0 {
		p.list = append(p.list, part{size: size})
	}
}

// addRegions adds the registered memory that descriptors name, which must come to total bytes.
// If one is stale or out of range, none of the bytes have a place.
func (p *parts) addRegions(registry *transport.Registry, descriptors []byte, total int) error {
	first, sum, valid := len(p.list), uint64(0), true
	var (
		id     uint64
		region transport.Region
		memory []byte
		device transport.Device
	)
	for ; len(descriptors) > 0; descriptors = descriptors[descriptorSize:] {
		d := decodeDescriptor(descriptors)
		if sum += uint64(d.length); d.length == 0 {
			continue
		}
		if d.region != id {
			var live bool
			id, region = d.region, registry.Find(d.region)
			if memory, live = region.Hold(); live {
				device = region.Device()
				region.Drop()
			}
		}
		if size := uint64(len(memory)); d.offset > size || uint64(d.length) > size-d.offset {
			valid = false
			continue
		}
		if device != nil {
			p.addRelay(region, device, memory[d.offset:][:d.length])
			continue
		}
		p.list = append(p.list, part{size: int(d.length), memory: memory[d.offset:][:d.length], region: region})
	}
	if sum != uint64(total) {
		return fmt.Errorf("bad frame whose segments have %d bytes, not %d", sum, total)
	}
	if !valid {
		clear(p.list[first:])
		p.list, p.missed = p.list[:first], true
		p.addNowhere(total)
	}
	return nil
}

// forget makes the remaining bytes have no place, up to the last keep parts.
func (p *parts) forget(keep int) {
	for i := p.next; i < len(p.list)-keep; i++ {
		p.list[i] = part{size: p.list[i].size}
	}
}

// maxHeld bounds the work of a poll that finds the pipe empty or full.
const maxHeld = 256

// hold returns the remaining memory, or a first stretch of it, for one read or write.
// A call of advance must follow.
func (p *parts) hold() [][]byte {
	for i := p.next; i < min(len(p.list), p.next+maxHeld); i++ {
		pt := &p.list[i]
		if n := len(p.held); pt.region != (transport.Region{}) && (n == 0 || p.held[n-1] != pt.region) {
			if _, live := pt.region.Hold(); live {
				p.held = append(p.held, pt.region)
			} else {
				*pt, p.missed = part{size: pt.size}, true
			}
		}
		if pt.memory == nil {
			if p.filler == nil {
				p.filler = make([]byte, 32<<10)
			}
			p.vector = append(p.vector, p.filler[:min(pt.size, len(p.filler))])
			break
		}
		p.vector = append(p.vector, pt.memory)
	}
	return p.vector
}

// advance records that n of the held bytes have moved.
func (p *parts) advance(n int) {
	for _, region := range p.held {
		region.Drop()
	}
	for i := range p.vector {
		p.vector[i] = nil
	}
	p.held, p.vector = p.held[:0], p.vector[:0]
	for n > 0 {
		pt := &p.list[p.next]
		if n < pt.size {
			if pt.size -= n; pt.memory != nil {
				pt.memory = pt.memory[n:]
			}
			return
		}
		n -= pt.size
		p.next++
	}
}

// appendRest appends the remaining bytes to b.
func (p *parts) appendRest(b []byte) []byte {
	for _, pt := range p.list[p.next:] {
		b = append(b, pt.memory...)
	}
	return b
}
