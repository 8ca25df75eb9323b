package stream

import (
	"fmt"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/transport"
)

// Put implements [transport.Lane].
func (l *Lane) Put(list []transport.Segment, then transport.Signal, done transport.Completion) (bool, error) {
	if err := l.checkSignal(&then); err != nil {
		return false, err
	}
	o, framed, err := l.mapList(opPut, list)
	if err != nil {
		return false, err
	}
	o.header, o.done = signalHeader(then), done

	// A store may raise the signal only if no frame of the lane could still be on its way, and no op
	// that has ended in place may still need the remote.
	s, word, empty := &l.streams, then.Word.Remote, len(o.list) == 0
	if word != nil && word.Mapped != nil && !framed && s.settled == s.issued && (!empty || l.idle()) {
		o.word = then.Word
	} else {
		o.signalled = word != nil || then.Notice.Kind != 0
	}
	if then.Stream != 0 && (framed || o.signalled) {
		s.issued++
		o.signalled = true // the target counts last frames
	}
	if !empty {
		return l.start(o)
	}
	o.done = nil
	_, err = l.start(o)
	return err == nil, err
}

// Get implements [transport.Lane].
func (l *Lane) Get(list []transport.Segment, done transport.Completion) (bool, error) {
	o, _, err := l.mapList(opGet, list)
	if err != nil {
		return false, err
	}
	if len(o.list) == 0 {
		l.recycle(o)
		return true, nil
	}
	o.done = done
	return l.start(o)
}

// mapList makes an op of the segments that have data, and reports whether any needs a frame.
func (l *Lane) mapList(kind opKind, list []transport.Segment) (o *op, framed bool, err error) {
	if err := l.usable(); err != nil {
		return nil, false, err
	}
	o = l.newOp(kind)
	var checked *transport.Remote
	for i := range list {
		s := &list[i]
		if len(s.Local) == 0 {
			continue
		}
		if s.Remote != checked || checked == nil {
			err, checked = checkLive(s.Remote), s.Remote
		}
		if err == nil && (s.Offset < 0 || len(s.Local) > s.Remote.Size-s.Offset) {
			err = fmt.Errorf("%d bytes at %d lie outside remote memory of %d bytes", len(s.Local), s.Offset, s.Remote.Size)
		}
		if err != nil {
			l.recycle(o)
			return nil, false, fmt.Errorf("segment %d: %w", i, err)
		}
		o.list, framed = append(o.list, *s), framed || s.Remote.Mapped == nil
	}
	return o, framed, nil
}

// checkLive refuses a remote that is known to be stale.
func checkLive(r *transport.Remote) error {
	if r == nil || r.ID == 0 || !r.Hold() {
		return transport.ErrStale
	}
	r.Drop()
	return nil
}

func (l *Lane) checkSignal(s *transport.Signal) error {
	if l.streams.refused[s.Stream] {
		return errUnflushed
	}
	if s.Word.Remote == nil {
		return nil
	}
	return checkWord(s.Word)
}

func (l *Lane) idle() bool { return l.pipe != nil && l.out.queue.head == nil && !l.out.busy }

// start queues an op, and tries to finish it in place.
func (l *Lane) start(o *op) (inPlace bool, err error) {
	out, idle := &l.out, l.idle()
	if out.queue.push(o); !idle {
		return false, nil
	}
	out.eager, out.eagerErr = o, nil
	l.flush()
	ended := out.eager == nil
	out.eager = nil
	return ended && out.eagerErr == nil, out.eagerErr
}

// streamSize is the length of a put from which the target will not find it in any cache.
const streamSize = 4 << 20

// copyMapped moves one stretch of a put or get by load and store.
func (l *Lane) copyMapped(o *op) int {
	o.streaming = o.streaming || len(o.list[o.at].Local) >= streamSize
	s := o.take(pollBudget)
	if !s.Remote.Hold() {
		l.finish(transport.ErrStale)
		return 0
	}
	dst, src := s.Remote.Mapped[s.Offset:], s.Local
	if o.kind == opGet {
		dst, src = src, dst
	}
	switch {
	case len(s.Local) < 2<<10 || elem.Overlap(dst[:len(s.Local)], src[:len(s.Local)]):
		copy(dst, src)
	case o.streaming:
		reduce.Stream(dst, src)
	default:
		reduce.Copy(dst, src)
	}
	s.Remote.Drop()
	return len(s.Local)
}

// conclude ends a put or get whose last stretch needed no frame.
func (l *Lane) conclude(o *op) {
	switch {
	case o.signalled || o.framed && o.kind == opGet: // the get's last frame is what completes it
		l.frameList(o)
	case o.word.Remote != nil && !l.streams.refused[o.stream()]:
		l.finish(l.applyMapped(&transport.Atomic{Word: o.word, Value: o.header.Args[2]}))
	default:
		l.finish(nil)
	}
}

// frameList makes the next frame of a put or get.
func (l *Lane) frameList(o *op) {
	out := &l.out
	p := prefix{kind: framePut}
	var share *op
	if o.kind == opGet {
		p.kind, share = frameGet, l.newOp(opGet)
		l.asked.push(share)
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
	if o.framed, o.last = true, o.at == len(o.list); o.last {
		p.header, p.flags = o.header, p.flags|flagLast
		if l.streams.refused[o.stream()] {
			p.header.Args = [3]uint64{}
		}
	}
	if share != nil {
		share.done, share.size, share.last = o.done, p.payload, o.last
	}
	p.encode((*[prefixSize]byte)(out.head))
	out.parts.list[0] = part{size: len(out.head), memory: out.head}
}
