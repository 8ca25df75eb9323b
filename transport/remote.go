package transport

import "io"

// A Remote is a peer's region, as one lane sees it. Lanes fill in the fields.
type Remote struct {
	ID   uint64
	Size int

	// Mapped is the region's memory, if this process can reach it by load and store.
	// Use it between Hold and Drop.
	Mapped []byte

	// Owner is the region itself, if the peer is in this process.
	Owner Region

	// Mapping, if not nil, keeps Mapped valid until it is closed.
	Mapping io.Closer
}

// Hold reports whether Mapped may be touched, and keeps it so until [Remote.Drop]. A holder must not
// wait for anything. Only a peer in this process can refuse: what another process releases stays
// mapped, and harmless to touch.
func (r *Remote) Hold() bool {
	if r.Owner == (Region{}) {
		return true
	}
	_, ok := r.Owner.Hold()
	return ok
}

// Drop undoes a successful [Remote.Hold].
func (r *Remote) Drop() {
	if r.Owner != (Region{}) {
		r.Owner.Drop()
	}
}

// Close frees what unpacking took. It may follow the lane's end, and may be repeated.
func (r *Remote) Close() {
	if r.Mapping != nil {
		r.Mapping.Close()
	}
	*r = Remote{}
}
