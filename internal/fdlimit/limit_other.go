//go:build !unix

package fdlimit

// Limit returns how many descriptors this process may have, or 0 if no limit is known.
func Limit() uint64 { return 0 }
