package conformance

import (
	"os"

	"golang.org/x/sys/unix"
)

// moveThread moves the calling thread to a network namespace.
func moveThread(namespace *os.File) {
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(os.NewSyscallError("setns", err)) // the caller may be on no test's goroutine
	}
}
