package mux

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const timeout = time.Minute

func pair(t *testing.T) (caller, callee *Session) {
	a, b := net.Pipe()
	t.Cleanup(func() { a.Close() })
	return New(a, a, Caller, timeout), New(b, b, Callee, timeout)
}

func TestUnreadStreamHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, callee := pair(t)
		data := make([]byte, 3*window+1)
		rand.Read(data)
		slow, quick := caller.Open(), caller.Open()
		for _, st := range []*Stream{slow, quick} {
			go func() {
				_, _ = st.Write(data)
				st.Close()
			}()
			time.Sleep(10 * timeout)
		}
		for _, st := range []*Stream{callee.Stream(quick.ID()), callee.Stream(slow.ID())} {
			got, err := io.ReadAll(st)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(data, got))
			require.NoError(t, st.Close())
		}
		synctest.Wait()
		assert.Empty(t, caller.streams)
		assert.Empty(t, callee.streams)
	})
}

func TestWriterLearnsThatTheReaderHasClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, callee := pair(t)
		time.AfterFunc(time.Second, func() { callee.Stream(0).Close() })
		_, err := caller.Stream(0).Write(make([]byte, 2*window))
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestSilenceEndsTheSessionUnlessExcused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := io.Pipe()
		defer r.Close()
		s, start := New(r, io.Discard, Caller, timeout), time.Now()
		s.Excuse(true)
		time.AfterFunc(time.Hour, func() { s.Excuse(false) })
		_, err := s.Stream(0).Read(make([]byte, 1))
		assert.EqualError(t, err, "no answer for 1m0s")
		assert.InDelta(t, time.Hour+timeout, time.Since(start), float64(timeout/beats))
	})
}

func FuzzAnyBytesEndInAnError(f *testing.F) {
	f.Add([]byte("Welcome to node7\n"))
	f.Add([]byte{byte(frameData), 0, 0, 0, 0, 1, 0, 0, 0, 'x', byte(frameCredit), 0, 0, 0, 0, 1, 0, 0, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		s := New(bytes.NewReader(input), io.Discard, Caller, timeout)
		<-s.done
		assert.Contains(t, []error{ErrHungUp, errGarbled}, s.err)
	})
}
