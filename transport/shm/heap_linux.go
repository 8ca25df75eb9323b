//go:build !tutti_portable

package shm

import (
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/segment"
	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/internal/key"
)

// maxMappings bounds the segments of one peer that stay mapped while no remote uses them.
const maxMappings = 256

// A peerHeap maps the segments of another process as its keys name them. A place in a heap is never
// used twice, so a cached mapping is never wrong; one of a freed segment only takes up addresses.
type peerHeap struct {
	fd       int
	mappings map[segment.Place]*mapping
	clock    uint64
}

type mapping struct {
	memory []byte
	users  atomic.Int64 // remotes, and the cache
	used   uint64       // the heap's clock at the last use
}

func (h *peerHeap) Map(k key.Key) (remote transport.Remote, err error) {
	var used guarded
	for i, place := range [...]segment.Place{k.Place, k.Guard} {
		if place.Size == 0 {
			continue
		}
		if used[i], err = h.use(place); err != nil {
			return remote, errors.Join(err, used.Close())
		}
	}
	remote.Ticket = k.Ticket
	if m := used[0]; m != nil {
		remote.Mapped, remote.Mapping = m.memory[k.Start:][:k.Size:k.Size], m
	}
	if guard := used[1]; guard != nil {
		remote.Guard, remote.Mapping = elem.At[atomic.Uint64](guard.memory), used
	}
	return remote, nil
}

type guarded [2]*mapping

func (g guarded) Close() error { return errors.Join(g[0].Close(), g[1].Close()) }

// use returns the mapping of a segment, which the caller must close.
func (h *peerHeap) use(place segment.Place) (*mapping, error) {
	m := h.mappings[place]
	if m == nil {
		memory, err := segment.Map(h.fd, place)
		if err != nil {
			return nil, fmt.Errorf("map a peer's memory: %w", err)
		}
		m = &mapping{memory: memory}
		m.users.Store(1)
		h.makeRoom()
		h.mappings[place] = m
	}
	h.clock++
	m.used = h.clock
	m.users.Add(1)
	return m, nil
}

// makeRoom drops the mapping that was used longest ago, if the cache is full.
func (h *peerHeap) makeRoom() {
	if h.mappings == nil {
		h.mappings = make(map[segment.Place]*mapping)
	}
	if len(h.mappings) < maxMappings {
		return
	}
	var oldest segment.Place
	for place, m := range h.mappings {
		if oldest.Size == 0 || m.used < h.mappings[oldest].used {
			oldest = place
		}
	}
	h.mappings[oldest].Close()
	delete(h.mappings, oldest)
}

func (h *peerHeap) close() {
	for _, m := range h.mappings {
		m.Close()
	}
	unix.Close(h.fd)
}

func (m *mapping) Close() error {
	if m == nil || m.users.Add(-1) > 0 {
		return nil
	}
	return segment.Unmap(m.memory)
}
