package ucp

import (
	"bytes"
	"runtime"
	"unsafe"
)

// The calls that pass strings or Go pointers, none of which is on the path of a transfer.

func cString(s string) unsafe.Pointer { return unsafe.Pointer(&append([]byte(s), 0)[0]) }

// foreign returns C's memory at an address.
func foreign(address uintptr, size int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}

func goString(address uintptr) string {
	n := 0
	for foreign(address, n+1)[n] != 0 {
		n++
	}
	return string(foreign(address, n))
}

// at returns the address of something that is pinned.
func at[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func getenv(name string) (value string, set bool) {
	if address := c.getenv.call(uintptr(cString(name))); address != 0 {
		return goString(address), true
	}
	return "", false
}

func setenv(name, value string) { c.setenv.call(uintptr(cString(name)), uintptr(cString(value)), 1) }
func unsetenv(name string)      { c.unsetenv.call(uintptr(cString(name))) }

func version() (major, minor, patch uint32) {
	c.version.call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)), uintptr(unsafe.Pointer(&patch)))
	return major, minor, patch
}

// printed returns what a function of UCX prints about an object, or the start of it.
func printed(describe function, object uintptr) string {
	text := make([]byte, 16<<10)
	var pin runtime.Pinner
	pin.Pin(&text[0])
	defer pin.Unpin()
	file := c.fmemopen.call(at(&text[0]), uintptr(len(text)), uintptr(cString("w")))
	if file == 0 {
		return ""
	}
	describe.call(object, file)
	c.fclose.call(file)
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}
