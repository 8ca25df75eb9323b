package keeper

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"syscall"
)

// A Command describes a process to start.
type Command struct {
	Path string   // absolute
	Args []string // including the process's name
	Env  []string // complete; of two entries with one name, the later wins
	Dir  string   // empty for the current directory
	CPUs []int    // if any, the only processors for it and all its threads; Linux only

	// The caller may close these once Spawn has returned. None may be nil.
	Stdin, Stdout, Stderr *os.File
}

// An Exit says how a process ended.
type Exit struct {
	Code   int            // its exit status, if it exited
	Signal syscall.Signal // the signal that killed it, or 0
	Err    error          // why it did not start, or why its end is not known
}

// tempName returns an unused path for a temporary directory in parent.
func tempName(parent string) (string, error) {
	return filepath.Abs(filepath.Join(parent, "commrun-"+rand.Text()[:12]))
}
