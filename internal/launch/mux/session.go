// Package mux carries many streams over one connection, and notices when that falls silent.
//
// Each stream has a window of its own, so one that nobody reads holds up no other: a rank's exit
// arrives although its output waits for a slow reader.
package mux

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxPayload = 32 << 10
	window     = 256 << 10 // bytes of a stream that may be on their way or unread
	beats      = 8         // in one timeout
)

// A frame is a kind, a stream's ID and a count, and for data that many bytes.
const headerSize = 1 + 4 + 4

type kind byte

const (
	frameData   kind = iota
	frameCredit      // the count is of bytes that have been read
	frameClose
	frameBeat
)

// An ID names a stream to both sides. Stream 0 is there from the start.
type ID uint32

// A Side tells the ends of a connection apart, so that they choose different IDs.
type Side ID

// The two sides.
const (
	Caller Side = iota
	Callee
)

// A Session is one end of a connection. Its methods may be called from any goroutines at once.
type Session struct {
	silence atomic.Int32 // beats since the last frame
	excused atomic.Bool
	done    chan struct{}

	writing sync.Mutex
	w       io.Writer
	frame   []byte

	mu      sync.Mutex // also guards the streams' state
	streams map[ID]*Stream
	lastID  ID
	err     error
}

// New starts a session. It ends when r fails, or the other side has been silent for the timeout,
// which must be the same on both. The caller then closes r and w.
func New(r io.Reader, w io.Writer, side Side, timeout time.Duration) *Session {
	s := &Session{w: w, done: make(chan struct{}), streams: map[ID]*Stream{}, lastID: ID(side)}
	interval := max(timeout/beats, time.Millisecond)
	go func() { s.fail(s.receive(r)) }()
	go s.every(interval, func() { _ = s.send(frameBeat, nil, 0, nil) }) // the other side notices a failure
	// Counting beats instead of reading the clock does not hold a pause of this process against the other.
	go s.every(interval, func() {
		if !s.excused.Load() && s.silence.Add(1) > beats {
			s.fail(fmt.Errorf("no answer for %v", timeout))
		}
	})
	return s
}

// Open returns a new stream, whose ID the other side has to be told.
func (s *Session) Open() *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID += 2
	return s.stream(s.lastID)
}

// Stream returns stream 0, or one that the other side has opened.
func (s *Session) Stream(id ID) *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stream(id)
}

func (s *Session) stream(id ID) *Stream {
	st := s.streams[id]
	if st == nil {
		st = &Stream{session: s, id: id, credit: window, changed: sync.NewCond(&s.mu)}
		s.streams[id] = st
	}
	return st
}

// Excuse says whether the other side may be silent for any time, as it is while it is suspended.
func (s *Session) Excuse(excused bool) { s.excused.Store(excused) }

// Close ends the session.
func (s *Session) Close() { s.fail(io.ErrClosedPipe) }

func (s *Session) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return
	}
	s.err = err
	close(s.done)
	for _, st := range s.streams {
		st.changed.Broadcast()
	}
}

func (s *Session) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-s.done:
			return
		}
	}
}

// send writes one frame. None of a stream follows the one that closes it.
func (s *Session) send(k kind, st *Stream, count int, payload []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var id ID
	if st != nil {
		if st.closeSent {
			return io.ErrClosedPipe
		}
		id, st.closeSent = st.id, k == frameClose
	}
	s.frame = append(s.frame[:0], byte(k))
	s.frame = binary.LittleEndian.AppendUint32(s.frame, uint32(id))
	s.frame = binary.LittleEndian.AppendUint32(s.frame, uint32(count))
	s.frame = append(s.frame, payload...)
	_, err := s.w.Write(s.frame)
	return err
}

// receive never waits for a stream's reader, since the window bounds what it has to keep.
func (s *Session) receive(r io.Reader) error {
	buf := make([]byte, maxPayload)
	for {
		if _, err := io.ReadFull(r, buf[:headerSize]); err != nil {
			return unexpected(err)
		}
		s.silence.Store(0)
		k, id, count := kind(buf[0]), ID(binary.LittleEndian.Uint32(buf[1:])), binary.LittleEndian.Uint32(buf[5:])
		if k > frameBeat || count > window || k == frameData && count > maxPayload {
			return errGarbled
		}
		if k == frameData {
			if _, err := io.ReadFull(r, buf[:count]); err != nil {
				return unexpected(err)
			}
		}
		if k != frameBeat && !s.deliver(k, id, int(count), buf) {
			return errGarbled
		}
	}
}

// deliver applies a frame to its stream, and reports whether it kept to the window.
func (s *Session) deliver(k kind, id ID, count int, buf []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.stream(id)
	switch {
	case k == frameCredit:
		st.credit += count
	case k == frameClose:
		st.peerClosed = true
		st.retire()
	case !st.closed:
		st.unread.Write(buf[:count])
	}
	st.changed.Broadcast()
	return st.unread.Len() <= window && st.credit <= window
}

// unexpected keeps the end of the connection from passing for the end of a stream.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrHungUp
	}
	return err
}

// ErrHungUp is the error of streams whose connection was closed by the other side.
var ErrHungUp = errors.New("the connection was closed")

var errGarbled = errors.New("the connection is garbled")
