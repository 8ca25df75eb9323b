// Survey joins its job several times, and each time prints the ranks' hosts and whether any rank
// listens beyond loopback. Given the name of a file that does not exist, the last rank then makes it
// and fails, for a launcher to restart the job.
package main

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
)

func main() {
	for range 3 {
		check(survey(context.Background()))
	}
}

func survey(ctx context.Context) error {
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if len(os.Args) > 1 && c.Rank() == c.Size()-1 {
		if _, err := os.OpenFile(os.Args[1], os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			os.Exit(1)
		}
	}
	name, err := os.Hostname()
	check(err)
	hosts, err := collectives.AllGatherValue(ctx, c, name)
	check(err)
	exposures, err := collectives.AllGatherValue(ctx, c, exposed())
	if err == nil && c.Rank() == 0 {
		fmt.Println("hosts", hosts, "exposed", slices.Contains(exposures, true))
	}
	return err
}

// exposed looks only at the sockets that Go has opened, since mpiexec leaves some of its own to the ranks.
func exposed() bool {
	for fd := range 256 {
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		if flags&unix.FD_CLOEXEC == 0 || listens != 1 {
			continue
		}
		switch a, _ := unix.Getsockname(fd); a := a.(type) {
		case *unix.SockaddrInet4:
			if !netip.AddrFrom4(a.Addr).IsLoopback() {
				return true
			}
		case *unix.SockaddrInet6:
			if !netip.AddrFrom16(a.Addr).IsLoopback() {
				return true
			}
		}
	}
	return false
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
