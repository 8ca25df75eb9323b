//go:build linux

package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheDoctorExaminesTheHostsOfAnotherLauncher(t *testing.T) {
	t.Parallel()
	mpiexec, s := tool(t, "mpich", "mpiexec.hydra"), newSite(t, 3)
	doctor := []string{
		"TUTTI_INTERFACE=eth0", mpiexec, "-launcher", "rsh", "-launcher-exec", s.remoteShell(), "-iface", "eth0", "-hosts", "n1,n2,n3",
		program(t, "commrun"), "doctor", "--join",
	}
	s.nodes[2].IP("link set eth0 mtu 1400")
	report := s.nodes[0].run(doctor...)
	assert.Regexp(t, `0 on n1 +2 on n3 +tcp`, report)
	assert.Contains(t, report, "n3 of 1400")

	s.nodes[1].IP(fmt.Sprint("route add unreachable ", s.nodes[2].Addr()))
	assert.Contains(t, s.nodes[0].start(doctor...).fail(), "Remedy: let the hosts reach each other")
}
