package mux

import (
	"bytes"
	"io"
	"sync"
)

// A Stream is an ordered flow of bytes in both directions. One goroutine may read while another
// writes, and any may close it.
type Stream struct {
	session *Session
	id      ID

	closeSent bool // guarded by session.writing

	// These are guarded by session.mu.
	changed            *sync.Cond
	unread             bytes.Buffer
	owed               int // bytes read, of which the other side has not been told
	credit             int // bytes that may be sent
	closed, peerClosed bool
}

// ID returns the name by which the other side gets the stream.
func (st *Stream) ID() ID { return st.id }

// Read returns all that has arrived before it reports the end of the stream or of the session.
func (st *Stream) Read(p []byte) (int, error) {
	n, owed, err := st.take(p)
	if owed > 0 {
		_ = st.session.send(frameCredit, st, owed, nil) // a later read reports a broken connection
	}
	return n, err
}

func (st *Stream) take(p []byte) (n, owed int, err error) {
	st.session.mu.Lock()
	defer st.session.mu.Unlock()
	for st.unread.Len() == 0 {
		if st.peerClosed {
			return 0, 0, io.EOF
		}
		if err := st.failure(); err != nil {
			return 0, 0, err
		}
		st.changed.Wait()
	}
	n, _ = st.unread.Read(p)
	if st.owed += n; st.owed >= window/4 {
		owed, st.owed = st.owed, 0
	}
	return n, owed, nil
}

// Write waits while the other side has a window's worth unread. It fails once either has closed.
func (st *Stream) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := st.reserve(min(len(p)-written, maxPayload))
		if err == nil {
			err = st.session.send(frameData, st, n, p[written:written+n])
		}
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (st *Stream) reserve(most int) (int, error) {
	st.session.mu.Lock()
	defer st.session.mu.Unlock()
	for st.credit == 0 && st.failure() == nil {
		st.changed.Wait()
	}
	n := min(most, st.credit)
	st.credit -= n
	return n, st.failure()
}

func (st *Stream) failure() error {
	if st.closed || st.peerClosed {
		return io.ErrClosedPipe
	}
	return st.session.err
}

// Close ends both directions. The other side can still read what was written.
func (st *Stream) Close() error {
	st.session.mu.Lock()
	st.closed, st.unread = true, bytes.Buffer{}
	st.retire()
	st.changed.Broadcast()
	err := st.session.err
	st.session.mu.Unlock()
	if err != nil {
		return err
	}
	return st.session.send(frameClose, st, 0, nil)
}

// retire forgets a stream for which no more frames can come.
func (st *Stream) retire() {
	if st.closed && st.peerClosed {
		delete(st.session.streams, st.id)
	}
}
