package ucp

import (
	"bytes"
	"runtime"

	"github.com/tutti-go/tutti/internal/elem"
)

// A Registration is memory that has been made known to the network's adapters. 0 is none.
type Registration uintptr

// A Span is memory that does not move while UCX has it, and the registration that covers it, if any.
type Span struct {
	Bytes        []byte
	Registration Registration
}

// Register registers memory that does not move. Peers may read it, as a rendezvous does, and perhaps write.
func (w *Worker) Register(b []byte, peersWrite bool) (Registration, error) {
	p := &w.shared.mapping
	*p = mapParams{
		mask: mapAddress | mapLength | mapAccess | mapKind, address: elem.Address(b), length: uintptr(len(b)),
		access: localRead | localWrite | remoteRead, kind: hostMemory,
	}
	if peersWrite {
		p.access |= remoteWrite
	}
	handle, err := w.create("register memory", c.register, w.context, at(p))
	return Registration(handle), err
}

// Unregister undoes [Worker.Register].
func (w *Worker) Unregister(r Registration) {
	if r != 0 {
		w.call(c.unregister, w.context, uintptr(r))
	}
}

// PackKey returns what a peer needs to reach registered memory.
func (w *Worker) PackKey(r Registration) ([]byte, error) {
	results := &w.shared.results
	if err := check("make a key", w.call(c.keyPack, w.context, uintptr(r), at(&results[0]), at(&results[1]))); err != nil {
		return nil, err
	}
	defer w.call(c.keyRelease, results[0])
	return bytes.Clone(foreign(results[0], int(results[1]))), nil
}

// A Key lets one endpoint reach its peer's memory.
type Key uintptr

// UnpackKey opens what the peer's [Worker.PackKey] returned.
func (w *Worker) UnpackKey(e Endpoint, packed []byte) (Key, error) {
	if w.worker == 0 {
		return 0, ErrStopped
	}
	// UCX is not told the length. It follows a mask of 64 parts, each of which has one byte for its own.
	padded := make([]byte, len(packed)+64<<8+64)
	copy(padded, packed)
	var pin runtime.Pinner
	pin.Pin(&padded[0])
	defer pin.Unpin()
	handle, err := w.create("open a key", c.keyUnpack, e.handle, elem.Address(padded))
	return Key(handle), err
}

// FreeKey frees a key that no request uses.
func (w *Worker) FreeKey(k Key) {
	if w.worker != 0 {
		w.call(c.keyDestroy, uintptr(k))
	}
}
