package inspect

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A job's socket is abstract, so it goes with its process and leaves no file. Anybody may take or dial
// such a name, so it ends in a random part, and both sides ask the kernel who the other is.

func prefix() string { return fmt.Sprintf("@commrun-%d-", os.Geteuid()) }

func listen() (net.Listener, error) {
	return net.Listen("unix", fmt.Sprintf("%s%d-%s", prefix(), os.Getpid(), rand.Text()[:8]))
}

func sameUser(conn net.Conn) (same bool) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		same = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return same && err == nil
}

// Jobs returns the jobs that this user has started on this host, in the order of their pids.
func Jobs() ([]Job, error) {
	sockets, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	var jobs []Job
	prefix := prefix()
	for field := range strings.FieldsSeq(string(sockets)) {
		rest, ok := strings.CutPrefix(field, prefix)
		number, _, _ := strings.Cut(rest, "-")
		if pid, err := strconv.Atoi(number); ok && err == nil {
			jobs = append(jobs, Job{pid, field})
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return a.PID - b.PID })
	return slices.Compact(jobs), nil // a connection is listed under its listener's name
}
