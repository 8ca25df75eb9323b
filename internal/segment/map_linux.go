//go:build !tutti_portable

package segment

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hugePage is the size of the pages that long segments get where the kernel has some. Copies that
// leave the cache are a fifth faster on them, since they miss the TLB so much less.
const hugePage = 2 << 20

func roundUp(n, unit int64) int64 { return (n + unit - 1) &^ (unit - 1) }

// mapRange maps a long range at an address that suits huge pages, which the kernel does by itself
// only if it is set up to give them unasked.
func mapRange(fd int, p Place) ([]byte, error) {
	const access = unix.PROT_READ | unix.PROT_WRITE
	size := uintptr(roundUp(p.Size, int64(os.Getpagesize())))
	if size < hugePage {
		at, err := unix.MmapPtr(fd, p.Offset, nil, size, access, unix.MAP_SHARED)
		if err != nil {
			return nil, os.NewSyscallError("mmap", err)
		}
		return unsafe.Slice((*byte)(at), p.Size), nil
	}

	room, err := unix.MmapPtr(-1, 0, nil, size+hugePage, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	skip := -uintptr(room) % hugePage
	at, err := unix.MmapPtr(fd, p.Offset, unsafe.Add(room, skip), size, access, unix.MAP_SHARED|unix.MAP_FIXED)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("mmap", err), unix.MunmapPtr(room, size+hugePage))
	}
	// Trimming the room fails only for an empty range.
	_ = unix.MunmapPtr(room, skip)
	_ = unix.MunmapPtr(unsafe.Add(at, size), hugePage-skip)
	return unsafe.Slice((*byte)(at), p.Size), nil
}

// Unmap undoes [Map].
func Unmap(b []byte) error {
	return os.NewSyscallError("munmap", unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b))))
}

// makeHuge backs an untouched stretch of the heap with one huge page, and reports whether it could.
// That takes Linux 6.1, which merges only a stretch that has some page already.
func (h *heap) makeHuge(memory []byte, offset int64) bool {
	return unix.Fallocate(h.fd, 0, offset, 1) == nil && unix.Madvise(memory, unix.MADV_COLLAPSE) == nil
}
