package ucx

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/ucx/internal/ucp"
)

// Which of UCX's means carry what, since the conformance suite passes with frames alone.

const long = 1 << 20

func TestAWindowIsWrittenByUCXAlone(t *testing.T) {
	a, b := newPair(t)
	window, remote := newWindow(t, a, b, long, 0)
	var o outcome
	_, err := a.lane.Put([]transport.Segment{{Local: bytes.Repeat([]byte{7}, long), Remote: remote}}, transport.Signal{}, &o)
	require.NoError(t, err)
	until(t, func() bool {
		b.port.progress() // which in software stands in for the adapter
		return o.ended
	}, a)
	assert.Equal(t, long-1, bytes.Count(window, []byte{7}), "the target's lane has not run")
	until(t, func() bool { return window[long-1] == 7 }, a, b)
}

func TestAGetLandsDirectlyOrThroughBuffers(t *testing.T) {
	for _, direct := range []bool{false, true} {
		a, b := newPair(t)
		a.lane.link.reach.Gets = direct
		window, remote := newWindow(t, a, b, long, 7)
		var o outcome
		dst := make([]byte, long)
		_, err := a.lane.Get([]transport.Segment{{Local: dst, Remote: remote}}, &o)
		require.NoError(t, err)
		first := a.lane.link.pieces.first
		require.NotNil(t, first.key)
		assert.Equal(t, direct, first.pinned && &first.span.Bytes[0] == &dst[0])
		until(t, func() bool { return o.ended }, a, b)
		require.NoError(t, o.err)
		assert.True(t, bytes.Equal(window, dst))
	}
}

func TestGosMemoryIsPinnedForARendezvousUntilItEnds(t *testing.T) {
	a, b := newPair(t)
	src, dst := bytes.Repeat([]byte{7}, long), make([]byte, long)
	var o outcome
	_, err := a.lane.Put([]transport.Segment{{Local: src, Remote: reach(t, a, b, b.local.Memory.Register(dst))}}, transport.Signal{}, &o)
	require.NoError(t, err)
	first := a.lane.link.pieces.first
	assert.True(t, first.pinned && &first.span.Bytes[0] == &src[0])
	until(t, func() bool { return o.ended && dst[long-1] == 7 }, a, b)
	assert.True(t, bytes.Equal(src, dst))
	assert.False(t, first.pinned)
	buffered := slices.ContainsFunc(b.port.buffers[class(ucp.Rendezvous+1):], func(spare []*buffer) bool { return len(spare) > 0 })
	assert.Equal(t, b.lane.link.reach.Receives, !buffered)
}

func TestAGetThatCannotBeCalledBackEndsTheLaneAndWritesNothingLater(t *testing.T) {
	a, b := newPair(t)
	if a.lane.link.reach.Receives {
		t.Skip("a get may end without the peer here")
	}
	a.lane.link.reach.Gets = true // as on an adapter whose network has failed
	_, remote := newWindow(t, a, b, long, 7)
	var o outcome
	dst := make([]byte, long)
	_, err := a.lane.Get([]transport.Segment{{Local: dst, Remote: remote}}, &o)
	require.NoError(t, err)
	start := time.Now()
	a.lane.Cancel(&o)
	assert.GreaterOrEqual(t, time.Since(start), patience)
	until(t, func() bool { return a.poll() != nil && b.poll() != nil }, a, b)
	assert.ErrorIs(t, a.poll(), transport.ErrUnreachable)
	assert.ErrorContains(t, a.poll(), "did not end within 1s")
	assert.False(t, o.ended)
	assert.Equal(t, long, bytes.Count(dst, []byte{0}))
}

func TestTheWorkerMakesProgressOnceForAllLanes(t *testing.T) {
	ends := openEnds(t, 4)
	hub := ends[0]
	lanes := []transport.Lane{hub.port.Lane(1), hub.port.Lane(2), hub.port.Lane(3)}
	for range 10 {
		for _, l := range lanes {
			_, err := l.Poll(hub)
			require.NoError(t, err)
		}
	}
	assert.EqualValues(t, 10, hub.port.round)
}

func TestAMalformedMessageEndsTheLane(t *testing.T) {
	for name, message := range map[string]struct {
		kind uint64
		size int
	}{"a piece that was not announced": {kindPiece, 10}, "a short announcement": {kindAnnounce, 8}} {
		a, b := newPair(t)
		a.port.mu.Lock()
		a.lane.link.post(message.kind, [][]byte{make([]byte, message.size)})
		a.port.mu.Unlock()
		until(t, func() bool { return b.poll() != nil }, a)
		assert.ErrorContains(t, b.poll(), "bad message", name)
	}
}

func TestAKeyThatIsCutShortIsRefused(t *testing.T) {
	a, b := newPair(t)
	window, _ := newWindow(t, a, b, 100, 0)
	region, err := b.local.Memory.Publish(window, nil)
	require.NoError(t, err)
	defer region.Release()
	key, err := b.port.AppendKey(nil, region)
	require.NoError(t, err)
	for n := range key {
		_, err := a.lane.Unpack(key[:n])
		assert.True(t, err != nil && strings.Contains(err.Error(), "key"), "%d bytes: %v", n, err)
	}
}
