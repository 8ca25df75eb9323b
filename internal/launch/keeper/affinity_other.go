//go:build unix && !linux

package keeper

import "syscall"

// forkExecOn starts a process. These systems cannot bind it to processors.
func forkExecOn(_ []int, path string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
	return syscall.ForkExec(path, args, attr)
}
