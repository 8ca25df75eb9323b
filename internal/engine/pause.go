//go:build amd64 || arm64

package engine

// pause tells the processor that this is a spin loop.
func pause()
