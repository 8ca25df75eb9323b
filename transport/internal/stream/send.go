package stream

import (
	"fmt"

	"github.com/tutti-go/tutti/transport"
)

// maxBacklog is the most that one opRaw collects before another is started.
const maxBacklog = 256 << 10

// outbound is the sending half of a lane.
type outbound struct {
	queue   queue
	parts   parts  // the rest of the frame that the first op is writing
	head    []byte // that frame's prefix and descriptors
	valid   [1]byte
	blocked bool // the pipe took less than it was offered
	failed  bool // the pipe will take no more; reading will find out why
	busy    bool // flush is running

	// eager is the op that Put or Get is trying to finish in place, and eagerErr its outcome.
	eager    *op
	eagerErr error

	prefix [prefixSize]byte
	vector [][]byte
}

// Send implements [transport.Lane].
func (l *Lane) Send(h transport.Header, data [][]byte) error {
	p := prefix{kind: frameMessage, header: h}
	for _, b := range data {
		p.payload += len(b)
	}
	if p.payload > maxPayload {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", p.payload, maxPayload)
	}
	if err := l.usable(); err != nil {
		return err
	}
	l.sendFrame(&p, data)
	return nil
}

// sendFrame writes a frame at once if it can, and queues a copy of whatever is left.
func (l *Lane) sendFrame(p *prefix, data [][]byte) {
	out := &l.out
	p.encode(&out.prefix)
	written := 0
	if l.pipe != nil && out.queue.head == nil && len(data) <= maxSegments {
		out.vector = append(out.vector[:0], out.prefix[:])
		for _, b := range data { //nolint:staticcheck // a call of memmove costs more than this short loop
			out.vector = append(out.vector, b)
		}
		written = l.write(out.vector)
		for i := range data {
			out.vector[1+i] = nil
		}
		if written == prefixSize+p.payload {
			return
		}
	}
	o := out.queue.tail
	if o == nil || o.kind != opRaw || len(o.bytes)+prefixSize+p.payload > maxBacklog/2 {
		o = l.newOp(opRaw)
		out.queue.push(o)
	}
	keep := func(b []byte) {
		skip := min(written, len(b))
		o.bytes, written = append(o.bytes, b[skip:]...), written-skip
	}
	keep(out.prefix[:])
	for _, b := range data {
		keep(b)
	}
}

func (l *Lane) write(vector [][]byte) int {
	if l.out.failed {
		return 0
	}
	n, err := l.pipe.Write(vector)
	l.out.failed = err != nil
	return n
}

// Put implements [transport.Lane].
func (l *Lane) Put(list []transport.Segment, then transport.Signal, done transport.Completion) (bool, error) {
	return l.start(opPut, list, then.Notice, done)
}

// Get implements [transport.Lane].
func (l *Lane) Get(list []transport.Segment, done transport.Completion) (bool, error) {
	return l.start(opGet, list, transport.Header{}, done)
}

func (l *Lane) start(kind opKind, list []transport.Segment, notice transport.Header, done transport.Completion) (inPlace bool, err error) {
	if err := l.usable(); err != nil {
		return false, err
	}
	o := l.newOp(kind)
	for i, s := range list {
		if len(s.Local) == 0 {
			continue
		}
		if err := check(s); err != nil {
			l.recycle(o)
			return false, fmt.Errorf("segment %d: %w", i, err)
		}
		o.list = append(o.list, s)
	}
	if len(o.list) == 0 {
		l.recycle(o)
		if notice.Kind != 0 {
			l.sendFrame(&prefix{kind: frameMessage, header: notice}, nil)
		}
		return true, nil
	}

	out := &l.out
	o.notice, o.done = notice, done
	out.queue.push(o)
	if out.queue.head != o || out.busy {
		return false, nil
	}
	out.eager, out.eagerErr = o, nil
	l.flush()
	ended := out.eager == nil
	out.eager = nil
	return ended && out.eagerErr == nil, out.eagerErr
}

func check(s transport.Segment) error {
	switch {
	case s.Remote == nil || s.Remote.ID == 0:
		return transport.ErrStale
	case s.Offset < 0 || len(s.Local) > s.Remote.Size-s.Offset:
		return fmt.Errorf("%d bytes at %d lie outside remote memory of %d bytes", len(s.Local), s.Offset, s.Remote.Size)
	}
	return nil
}

// flush works through the queue until the pipe is full or the budget is spent.
func (l *Lane) flush() (moved bool) {
	out := &l.out
	out.busy, out.blocked = true, false
	for budget := pollBudget; budget > 0 && l.pipe != nil && out.queue.head != nil && !out.blocked; {
		n := l.step(out.queue.head)
		moved = moved || !out.blocked
		budget -= n
	}
	out.busy = false
	return moved
}

// step takes the first op a little further, and returns the number of bytes that it moved.
func (l *Lane) step(o *op) (n int) {
	out := &l.out
	switch {
	case o.kind == opRaw:
		if o.sent < len(o.bytes) {
			out.vector = append(out.vector[:0], o.bytes[o.sent:])
			n = l.write(out.vector)
			o.sent, out.blocked = o.sent+n, n == 0
		}
		if o.sent == len(o.bytes) {
			l.finish(nil)
		}
	case !out.parts.empty():
		vector := out.parts.hold()
		if out.parts.missed {
			out.valid[0] = 0
		}
		n = l.write(vector)
		out.parts.advance(n)
		if out.blocked = n == 0; out.parts.empty() {
			out.parts.reset()
			if o.last {
				l.finish(nil)
			}
		}
	case o.kind == opReply:
		l.frameReply(o)
	case o.nextIsMapped():
		n = l.copyMapped(o)
	default:
		l.frameList(o)
	}
	return n
}

// copyMapped moves one stretch of a put or get by load and store.
func (l *Lane) copyMapped(o *op) int {
	s := o.take(pollBudget)
	if !s.Remote.Hold() {
		l.finish(transport.ErrStale)
		return 0
	}
	if remote := s.Remote.Mapped[s.Offset:]; o.kind == opPut {
		copy(remote, s.Local)
	} else {
		copy(s.Local, remote)
	}
	s.Remote.Drop()
	// What follows the last copy is the signal of a put, or the wait for a get's other frames.
	if o.at == len(o.list) && (o.kind == opPut && o.notice.Kind == 0 || o.kind == opGet && !o.framed) {
		l.finish(nil)
	}
	return len(s.Local)
}

// frameList makes the next frame of a put or get.
func (l *Lane) frameList(o *op) {
	out := &l.out
	p := prefix{kind: framePut}
	var share *op
	if o.kind == opGet {
		p.kind, share = frameGet, l.newOp(opGet)
		l.gets.push(share)
	}
	if o.framed {
		p.flags = flagContinues
	}
	out.head = append(out.head[:0], out.prefix[:]...)
	out.parts.addNowhere(1) // a place for the head, which is still growing
	for o.nextIsFramed() && p.segments < maxSegments && p.payload < maxPayload {
		s := o.take(maxPayload - p.payload)
		out.head = descriptor{s.Remote.ID, uint64(s.Offset), uint32(len(s.Local))}.append(out.head)
		p.segments++
		p.payload += len(s.Local)
		if share != nil {
			share.list = append(share.list, s)
		} else {
			out.parts.add(s.Local)
		}
	}
	o.framed, o.last = true, o.at == len(o.list)
	if o.last {
		p.header = o.notice
	}
	if share != nil {
		share.done, share.size, share.last = o.done, p.payload, o.last
	}
	p.encode((*[prefixSize]byte)(out.head))
	out.parts.list[0] = part{size: len(out.head), memory: out.head}
}

// frameReply makes the frame that answers a get. Its last byte is cleared if the memory is released
// while the frame is on its way.
func (l *Lane) frameReply(o *op) {
	out := &l.out
	out.head = append(out.head[:0], out.prefix[:]...)
	(&prefix{kind: frameReply, payload: o.size}).encode((*[prefixSize]byte)(out.head))
	out.parts.add(out.head)
	if out.parts.addRegions(l.registry, o.bytes, o.size) != nil {
		out.parts.reset()
		out.parts.add(out.head)
		out.parts.addNowhere(o.size)
		out.parts.missed = true
	}
	out.valid[0] = 1
	out.parts.add(out.valid[:])
	o.last = true
}

// finish removes the first op. A get that sent frames is completed by its last reply instead.
func (l *Lane) finish(err error) {
	out := &l.out
	o := out.queue.pop()
	done := o.done
	if err != nil && done != nil {
		l.Cancel(done)
	}
	switch {
	case err == nil && o.kind == opGet && o.framed:
		done = nil
	case o == out.eager:
		out.eager, out.eagerErr, done = nil, err, nil
	}
	l.recycle(o)
	if done != nil {
		done.Complete(err)
	}
}

// cancelOutbound drops the op with this completion. A frame that has begun is finished from a copy.
func (l *Lane) cancelOutbound(done transport.Completion) {
	out := &l.out
	for o := out.queue.head; o != nil; o = o.next {
		if o.done != done {
			continue
		}
		o.become(opRaw)
		if o == out.queue.head {
			o.bytes = out.parts.appendRest(o.bytes)
			out.parts.reset()
		}
		return
	}
}
