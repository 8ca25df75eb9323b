package ucp

import "github.com/tutti-go/tutti/internal/elem"

// A Request is a transfer in progress. Starting one that ends at once returns 0.
type Request uintptr

// start makes a call whose last argument is the request's parameters, which have been filled in.
func (w *Worker) start(what string, f function, args ...uintptr) (Request, error) {
	if w.worker == 0 {
		return 0, ErrStopped
	}
	n := copy(w.args[:], args)
	w.args[n] = at(&w.shared.request)
	result := f.call(w.args[:n+1]...)
	if statusLast <= int(result) && int(result) <= statusOK {
		return 0, check(what, result)
	}
	return Request(result), nil
}

// describe fills in the parameters for a transfer of s. Without the kind UCX would ask the driver of a GPU.
func (w *Worker) describe(s Span) (address, size uintptr) {
	p := &w.shared.request
	if p.mask, p.kind, p.registration = requestKind, hostMemory, uintptr(s.Registration); p.registration != 0 {
		p.mask |= requestRegistration
	}
	return elem.Address(s.Bytes), uintptr(len(s.Bytes))
}

// Test reports whether a request has ended, and how. If so, it frees it.
func (w *Worker) Test(r Request) (ended bool, err error) {
	if w.worker == 0 {
		return true, ErrStopped
	}
	result := w.call(c.requestStatus, uintptr(r))
	if status(result) == statusInProgress {
		return false, nil
	}
	w.call(c.requestFree, uintptr(r))
	return true, check("finish a transfer", result)
}

// Send starts to send a message. Those of one endpoint are found by [Worker.Probe] in order.
func (w *Worker) Send(e Endpoint, tag uint64, s Span) (Request, error) {
	address, size := w.describe(s)
	return w.start("send", c.send, e.handle, address, size, uintptr(tag))
}

// A Message has begun to arrive, and must be received.
type Message struct {
	Tag    uint64
	Size   int
	handle uintptr
}

// Probe takes the oldest message, from any peer, that progress has found.
func (w *Worker) Probe() (m Message, found bool) {
	if w.worker == 0 {
		return m, false
	}
	const anyTag, remove = 0, 1
	info := &w.shared.message
	handle := w.call(c.probe, w.worker, 0, anyTag, remove, at(info))
	return Message{Tag: info.tag, Size: int(info.length), handle: handle}, handle != 0
}

// Receive starts to receive a message. It fails if s is too short.
func (w *Worker) Receive(m Message, s Span) (Request, error) {
	address, size := w.describe(s)
	return w.start("receive", c.receive, w.worker, address, size, m.handle)
}

// A Target is a place in a peer's registered memory.
type Target struct {
	Key     Key
	Address uint64
}

// Put starts to copy s to the peer. It ends when s may be reused.
func (w *Worker) Put(e Endpoint, to Target, s Span) (Request, error) {
	address, size := w.describe(s)
	return w.start("put", c.put, e.handle, address, size, uintptr(to.Address), uintptr(to.Key))
}

// Get starts to fill s from the peer.
func (w *Worker) Get(e Endpoint, from Target, s Span) (Request, error) {
	address, size := w.describe(s)
	return w.start("get", c.get, e.handle, address, size, uintptr(from.Address), uintptr(from.Key))
}

// Flush starts a request that ends when the endpoint's earlier puts have landed.
func (w *Worker) Flush(e Endpoint) (Request, error) {
	w.shared.request.mask = 0
	return w.start("flush", c.flush, e.handle)
}
