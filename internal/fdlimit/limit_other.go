//go:build !unix

package fdlimit

func limit() uint64 { return 0 }
