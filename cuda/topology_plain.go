//go:build !cgo || !linux

package cuda

// refine would add what only NVML knows, but that needs cgo.
func refine([]Info) {}
