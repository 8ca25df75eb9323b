package ucp

import (
	"bytes"
	"errors"
	"runtime"

	"github.com/tutti-go/tutti/internal/elem"
)

// A Worker is a context of UCX with one worker. No method blocks, and none may be called during another.
type Worker struct {
	Address []byte // by which peers connect to it
	FD      int    // becomes readable, after [Worker.Arm], when there is progress to make

	context uintptr
	worker  uintptr // 0 once it has stopped
	pin     runtime.Pinner
	args    [7]uintptr
	shared  *shared
}

// shared is what calls pass to UCX by address. It stays pinned.
type shared struct {
	context  contextParams
	worker   workerParams
	endpoint endpointParams
	mapping  mapParams
	request  requestParams
	message  messageInfo
	results  [2]uintptr
	fd       int32
}

// ErrStopped is the outcome of whatever is asked of a worker after [Worker.Stop].
var ErrStopped = errors.New("UCX has been stopped")

// Open makes a worker, after [Load]. devices, if not empty, takes the place of UCX_NET_DEVICES.
func Open(devices string) (_ *Worker, err error) {
	w := &Worker{shared: new(shared)}
	w.pin.Pin(w.shared)
	loaded.mu.Lock()
	defer loaded.mu.Unlock()
	if withSettings(openSettings(devices), func() { err = w.open() }); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Worker) open() error {
	s := w.shared
	config, err := w.create("read its settings", c.configRead, 0, 0)
	if err != nil {
		return err
	}
	defer w.call(c.configRelease, config)
	s.context = contextParams{mask: contextFeatures, features: featureTag | featureRMA | featureWakeup}
	if w.context, err = w.create("start", c.init, apiMajor, apiMinor, at(&s.context), config); err != nil {
		return err
	}
	s.worker = workerParams{mask: workerThreadMode | workerFlags, threadMode: threadsSerialized, flags: ignoreRequestLeak}
	if w.worker, err = w.create("make a worker", c.workerCreate, w.context, at(&s.worker)); err != nil {
		return err
	}
	if err := check("give an event descriptor", w.call(c.eventFD, w.worker, at(&s.fd))); err != nil {
		return err
	}
	if err := check("give an address", w.call(c.addressGet, w.worker, at(&s.results[0]), at(&s.results[1]))); err != nil {
		return err
	}
	w.FD, w.Address = int(s.fd), bytes.Clone(foreign(s.results[0], int(s.results[1])))
	w.call(c.addressRelease, w.worker, s.results[0])
	return nil
}

// call does not allocate. Any address among the arguments must be that of pinned memory, or of C's.
func (w *Worker) call(f function, args ...uintptr) uintptr {
	for i, arg := range args { //nolint:staticcheck // a call of memmove costs more than this short loop
		w.args[i] = arg
	}
	return f.call(w.args[:len(args)]...)
}

// create calls a function whose last argument is where to store a handle.
func (w *Worker) create(what string, f function, args ...uintptr) (uintptr, error) {
	result := &w.shared.results[0]
	if err := check(what, w.call(f, append(args, at(result))...)); err != nil {
		return 0, err
	}
	return *result, nil
}

// Progress moves what can be moved, and returns how many things have happened.
func (w *Worker) Progress() int {
	if w.worker == 0 {
		return 0
	}
	return int(uint32(w.call(c.progress, w.worker)))
}

// Arm reports whether there is no progress to make until FD is readable.
func (w *Worker) Arm() bool {
	return w.worker != 0 && status(w.call(c.arm, w.worker)) != statusBusy
}

// Stop ends all transfers and endpoints for good, and frees the keys. Registrations stay.
func (w *Worker) Stop() {
	if w.worker != 0 {
		w.call(c.workerDestroy, w.worker)
		w.worker = 0
	}
}

// Close frees the worker, whose registrations have been undone.
func (w *Worker) Close() {
	if w.Stop(); w.context != 0 {
		w.call(c.cleanup, w.context)
		w.context = 0
	}
	w.pin.Unpin()
}

// An Endpoint is a worker's connection to another.
type Endpoint struct {
	handle  uintptr
	failure *status // pinned for as long as the worker
}

// Connect starts to connect to the worker that has an address.
func (w *Worker) Connect(address []byte) (e Endpoint, err error) {
	if w.worker == 0 {
		return e, ErrStopped
	}
	var pin runtime.Pinner
	pin.Pin(&address[0])
	defer pin.Unpin()
	e.failure = new(status)
	w.pin.Pin(e.failure)
	w.shared.endpoint = endpointParams{
		mask: endpointAddress | endpointErrorMode | endpointOnError, address: elem.Address(address),
		errorMode: errorModePeer, onError: uintptr(c.onError), errorTarget: at(e.failure),
	}
	e.handle, err = w.create("reach it", c.connect, w.worker, at(&w.shared.endpoint))
	return e, err
}

// Err returns the failure of the endpoint, if the worker's progress has found one.
func (e Endpoint) Err() error {
	if *e.failure == statusOK {
		return nil
	}
	return check("go on", uintptr(*e.failure))
}

// Disconnect starts to close an endpoint, and to fail its requests, without the peer's help.
func (w *Worker) Disconnect(e Endpoint) (Request, error) {
	w.shared.request = requestParams{mask: requestFlags, flags: closeByForce}
	return w.start("disconnect", c.disconnect, e.handle)
}
