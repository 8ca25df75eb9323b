// Package driver calls NVIDIA's driver library, which it loads at run time without cgo.
//
// The current context belongs to the thread. So every call that needs one is made inside
// [Context.Do], which holds the thread and leaves its context as it found it.
package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// A function is one of the driver's, by its exact name. Plain names are often the 32-bit calls.
type function struct {
	name     string
	optional bool
	address  uintptr
}

var functions []*function

func need(name string) *function {
	functions = append(functions, &function{name: name})
	return functions[len(functions)-1]
}

func want(name string) *function {
	f := need(name)
	f.optional = true
	return f
}

var (
	cuInit             = need("cuInit")
	cuGetErrorName     = need("cuGetErrorName")
	cuGetErrorString   = need("cuGetErrorString")
	cuDriverGetVersion = need("cuDriverGetVersion")
	cuCtxPush          = need("cuCtxPushCurrent_v2")
	cuCtxPop           = need("cuCtxPopCurrent_v2")
)

// oldestVersion is that of the compiler which made the kernels.
const oldestVersion = 12000

// Load loads and starts the driver. Only the first call does anything.
var Load = sync.OnceValue(func() error {
	if err := open(); err != nil {
		return err
	}
	if v := Version(); v < oldestVersion {
		return fmt.Errorf("the NVIDIA driver is for CUDA %d.%d, and 12.0 is the oldest that will do", v/1000, v%1000/10)
	}
	err := cuInit.call(0)
	if errors.Is(err, ErrNoDevice) {
		return fmt.Errorf("there is no GPU, or CUDA_VISIBLE_DEVICES hides them all: %w", err)
	}
	return err
})

// Version returns the CUDA version of a driver that has been loaded, as 1000*major + 10*minor.
func Version() int {
	var v int32
	_ = cuDriverGetVersion.call(uintptr(unsafe.Pointer(&v))) // fails only for a nil pointer
	return int(v)
}

// An Error is a result of the driver's other than success.
type Error int32

// The errors that callers tell apart.
const (
	ErrOutOfMemory       Error = 2
	ErrNoDevice          Error = 100
	ErrNotReady          Error = 600
	ErrPeerAccessEnabled Error = 704
)

// Error returns CUDA's name for the error, and its description.
func (e Error) Error() string {
	var name, description *byte
	if cuGetErrorName.call(uintptr(e), uintptr(unsafe.Pointer(&name))) != nil || cuGetErrorString.call(uintptr(e), uintptr(unsafe.Pointer(&description))) != nil {
		return fmt.Sprintf("CUDA error %d", int32(e))
	}
	return goString(name) + " (" + goString(description) + ")"
}

type callError struct {
	function string
	code     Error
}

func (e *callError) Error() string { return e.function + ": " + e.code.Error() }
func (e *callError) Unwrap() error { return e.code }

// A Context is a device's primary context, which other libraries in the process use too.
type Context uintptr

// Do calls fn with the context current.
func (c Context) Do(fn func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cuCtxPush.call(uintptr(c)); err != nil {
		return err
	}
	defer cuCtxPop.call(0) //nolint:errcheck // cannot fail after a push
	return fn()
}

// goString returns a C string.
func goString(p *byte) string {
	n := 0
	for p != nil && *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}
