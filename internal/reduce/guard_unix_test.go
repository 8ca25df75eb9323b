//go:build unix

package reduce

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// guarded returns size bytes, after which any access faults.
func guarded(t *testing.T, size int) []byte {
	page := os.Getpagesize()
	end := (size + page - 1) / page * page
	b, err := unix.Mmap(-1, 0, end+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(b)) })
	require.NoError(t, unix.Mprotect(b[end:], unix.PROT_NONE))
	return b[end-size : end : end]
}
