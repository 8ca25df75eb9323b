package stream

import (
	"fmt"
	"slices"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/transport"
)

// Put implements [transport.Lane].
func (l *Lane) Put(list []transport.Segment, then transport.Signal, done transport.Completion) (bool, error) {
	if err := l.checkSignal(&then); err != nil {
		return false, err
	}
	size, framed, device, err := l.checkList(list)
	if err != nil {
		return false, err
	}

	// A store may raise the signal only if no frame of the lane could still be on its way.
	s, word, empty := &l.streams, then.Word.Remote, size == 0
	stores := !framed && then.Notice.Kind == 0 && (word == nil || word.Mapped != nil && word.Device == nil && s.settled == s.issued)
	if stores && (size <= pollBudget || device != nil) && l.idle() {
		err := l.store(list, device, &then)
		return err == nil, err
	}
	o := l.listOp(opPut, list)
	o.header, o.done = signalHeader(then), done
	if stores && !empty { // an op that has ended in place must not need the remote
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
	if size, _, _, err := l.checkList(list); err != nil || size == 0 {
		return err == nil, err
	}
	o := l.listOp(opGet, list)
	o.done = done
	return l.start(o)
}

// checkList checks the segments that have data, and returns their size, whether any needs a frame,
// and the device of the first that has one.
func (l *Lane) checkList(list []transport.Segment) (size int, framed bool, device transport.Device, err error) {
	if err := l.usable(); err != nil {
		return 0, false, nil, err
	}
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
		if err == nil && s.Device != nil && s.Remote.Mapped == nil {
			err = errUnmappedDevice
		}
		switch {
		case err != nil && len(list) > 1:
			return 0, false, nil, fmt.Errorf("segment %d: %w", i, err)
		case err != nil:
			return 0, false, nil, err
		}
		size, framed = size+len(s.Local), framed || s.Remote.Mapped == nil
		if device == nil {
			device = deviceOf(s)
		}
	}
	return size, framed, device, nil
}

// listOp makes an op of the segments that have data.
func (l *Lane) listOp(kind opKind, list []transport.Segment) *op {
	o := l.newOp(kind)
	o.list = slices.DeleteFunc(append(o.list, list...), func(s transport.Segment) bool { return len(s.Local) == 0 })
	return o
}

// store carries out a short put that needs neither a frame nor a place in the queue.
func (l *Lane) store(list []transport.Segment, device transport.Device, then *transport.Signal) error {
	if device != nil {
		if err := l.copyList(device, list, opPut); err != nil {
			return err
		}
		list = nil
	}
	for i := range list {
		if s := &list[i]; len(s.Local) > 0 && !copySegment(s, opPut, false) {
			return transport.ErrStale
		}
	}
	if then.Word.Remote == nil {
		return nil
	}
	var add transport.Atomic
	add.Remote, add.Offset, add.Value = then.Word.Remote, then.Word.Offset, then.Add
	return l.applyMapped(&add)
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
	if len(l.streams.refused) > 0 && l.streams.refused[s.Stream] {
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
	if !copySegment(&s, o.kind, o.streaming) {
		l.finish(transport.ErrStale)
		return 0
	}
	return len(s.Local)
}

// copySegment reports whether the mapped memory was still there.
func copySegment(s *transport.Segment, kind opKind, streaming bool) bool {
	if !s.Remote.Hold() {
		return false
	}
	dst, src := s.Remote.Mapped[s.Offset:][:len(s.Local)], s.Local
	if kind == opGet {
		dst, src = src, dst
	}
	switch {
	case len(src) < 2<<10 || elem.Overlap(dst, src):
		copy(dst, src)
	case streaming:
		reduce.Stream(dst, src)
	default:
		reduce.Copy(dst, src)
	}
	s.Remote.Drop()
	return true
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
	if o.streaming = o.streaming || o.nextIsFramed() && len(o.list[o.at].Local) >= streamSize; o.streaming {
		p.flags |= flagCold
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
