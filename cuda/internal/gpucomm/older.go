package gpucomm

import (
	"bytes"
	"sync/atomic"
)

// olderModules counts the loaded modules that may have an earlier tutti.cuh, whose waits read the sums of
// signals. The watchdog keeps those up to date in any case. While there is such a module, proxies do so
// too, which is far sooner and takes their time.
var olderModules atomic.Int32

// Admit prepares for the kernels of a module. dismiss must be called when they are gone.
func Admit(ptx []byte) (dismiss func()) {
	// Every wait has a fence. A mistake either way costs only time.
	fenced := bytes.Contains(ptx, []byte("membar.sys")) || bytes.Contains(ptx, []byte("fence.sc.sys"))
	if !fenced || bytes.Contains(ptx, []byte("// tutti: annex")) {
		return func() {}
	}
	olderModules.Add(1)
	return func() { olderModules.Add(-1) }
}
