//go:build !linux

package cores

import "runtime"

// Mine returns the allowance of this process.
func Mine() Allowance {
	var a Allowance
	for cpu := range runtime.NumCPU() {
		a.CPUs = append(a.CPUs, cpu)
	}
	return a
}
