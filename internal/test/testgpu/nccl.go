package testgpu

import (
	"fmt"
	"testing"

	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// NeedNCCL is like [Need], but also skips the test on a real GPU without NCCL.
func NeedNCCL(t testing.TB) {
	t.Helper()
	Need(t)
	if _, err := libnccl.Load(""); err != nil && !IsFake() {
		t.Skip(err)
	}
}

// An NCCLFault is a way in which the fake NCCL misbehaves for one rank.
type NCCLFault string

// The faults.
const (
	StallSetUp    NCCLFault = "stall set-up"   // the rank never joins
	StallSplit    NCCLFault = "stall split"    // its child communicators are never ready
	StallLaunches NCCLFault = "stall launches" // its calls wait inside the library
	StallKernels  NCCLFault = "stall kernels"  // its kernels start, and move nothing
	Fail          NCCLFault = "fail"           // its communicators report an internal error
)

// Inject gives a fault to a rank of this process, until the function that it returns is called.
func (f NCCLFault) Inject(rank int) (mend func()) {
	addToNCCL(string(f), rank, 1)
	return func() { addToNCCL(string(f), rank, -1) }
}

// NCCLKernels returns how many kernels the fake NCCL has launched for a rank of this process.
func NCCLKernels(rank int) int { return addToNCCL("kernels", rank, 0) }

// NCCLCommunicators returns how many communicators of the fake NCCL a rank of this process holds.
func NCCLCommunicators(rank int) int { return addToNCCL("communicators", rank, 0) }

// OnHostOfItsOwn returns the variables by which NCCL accepts a rank that shares its GPU with others.
func OnHostOfItsOwn(rank int) []string {
	return []string{fmt.Sprint("NCCL_HOSTID=rank", rank), "NCCL_SOCKET_IFNAME=lo", "NCCL_NET=Socket"}
}
