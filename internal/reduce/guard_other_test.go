//go:build !unix

package reduce

import "testing"

// guarded returns size bytes. Without a guard page, only stray writes are caught.
func guarded(_ *testing.T, size int) []byte { return buffer(size) }
