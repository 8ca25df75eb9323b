// Package shm is the transport between processes of one Linux host.
//
// Two ranks meet on an abstract Unix socket and pass each other descriptors: a nameless file for
// their pair of rings, the eventfd that wakes each, and each one's heap of memory.Make segments,
// which the other maps on demand. No name is left in any directory, and the kernel frees it all when
// the processes end. The socket stays open only to tell of the peer's death.
package shm

import "github.com/tutti-go/tutti/transport"

// New returns the shared-memory transport. It fails to open on other systems than Linux.
func New() transport.Transport { return kind{} }

type kind struct{}

func (kind) Name() string { return "shm" }

func (kind) Maps() transport.Mapping { return transport.MapsShared }

func (kind) Traits() transport.Traits { return transport.Traits{} }
