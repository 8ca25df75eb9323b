package gpucomm

import (
	"context"
	"fmt"
	"time"
)

// watchEvery is the watchdog's period. It has to poll, since a kernel's store wakes no thread.
const watchEvery = 2 * time.Millisecond

// watch passes news between the session and the GPU. While the session lasts, it wakes Go for signals that
// kernels have stored, tells kernels when all peers have left, and looks at the [Caller]'s context.
// Then it ends whatever waits on the GPU.
func (m *Member) watch() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var shares uint64
	for m.session.Err() == nil && m.lifetime.Err() == nil {
		shares = m.session.NoticeShares(shares)
		if m.session.AllPeersLeft() != nil {
			m.seat.allPeersLeft.Store(1)
		}
		m.caller.Watch(m.group())
		select {
		case <-ticker.C:
		case <-m.lifetime.Done():
		}
	}
	if m.comm.Err() == nil {
		m.finishQueued()
	}
	m.seat.ended.Store(1)
	m.end()
	m.interruptInterNode()

	// One fence may not be enough to free the streams:
	//
	//  1. The fence raises all words that streams wait for above any call's number.
	//  2. A stream goes on, and writes a number to one, which lowers it.
	//  3. This rank's stream reaches a later call, and waits for that word.
	m.Fence()
	for m.mayBeQueued() {
		<-ticker.C
		m.Fence()
	}
}

// finishQueued gives the collectives on streams the peer timeout to finish, when the session closes in good order.
func (m *Member) finishQueued() {
	m.mu.Lock()
	defer m.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), m.group().Proc().Settings().PeerTimeout)
	defer cancel()
	if err := m.drain(ctx); err != nil {
		m.comm.Abort(fmt.Errorf("it closed its device communicator with collectives queued: %w", err))
	}
}

// mayBeQueued reports whether a stream may be waiting in a collective, or be about to.
func (m *Member) mayBeQueued() bool {
	if !m.mu.TryLock() {
		return true
	}
	defer m.mu.Unlock()
	return m.ordered && !m.lastIsDone()
}
