//go:build linux

package cluster

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// with returns a function that runs a command on the node, after a launcher and its flags.
func (n *node) with(launcher ...string) func(command ...string) string {
	return func(command ...string) string { return n.run(slices.Concat(launcher, command)...) }
}

func TestRanksJoinUnderMpiexec(t *testing.T) {
	t.Parallel()
	for suite, shellFlag := range map[string]string{"mpich": "-launcher", "impi": "-bootstrap"} {
		t.Run(suite, func(t *testing.T) {
			mpiexec, s := tool(t, suite, "mpiexec.hydra"), newSite(t, 2)
			checkLauncher(t, oneHost, s.nodes[0].with(mpiexec, "-n", "4"))
			checkLauncher(t, twoHosts, s.nodes[0].with(mpiexec, shellFlag, "rsh", shellFlag+"-exec", s.remoteShell(),
				"-iface", "eth0", "-hosts", "n1,n2", "-ppn", "2", "-n", "4"))
			assert.NoDirExists(t, s.path(".config/tutti"), "PMI carries the secret")
		})
	}
}

func TestRanksJoinUnderMpirunOnOneHost(t *testing.T) {
	t.Parallel()
	mpirun, s := tool(t, "openmpi", "mpirun"), newSite(t, 1)
	checkLauncher(t, oneHost, s.nodes[0].with(mpirun, "--allow-run-as-root", "--oversubscribe", "-n", "4"))
	left, _ := filepath.Glob(s.path("*/*/tutti*"))
	assert.Empty(t, left)
}

func TestMpirunAcrossHostsNeedsAnAddress(t *testing.T) {
	t.Parallel()
	mpirun, s := tool(t, "openmpi", "mpirun"), newSite(t, 2)
	launcher := []string{
		mpirun, "--allow-run-as-root", "--prtemca", "plm_ssh_agent", s.remoteShell(), "--prtemca", "prte_if_include", "eth0",
		"--bind-to", "none", "-H", "n1:2,n2:2",
	}
	assert.Contains(t, s.nodes[0].start(append(launcher, program(t, "train"))...).fail(), "add -x TUTTI_ADDR=")
	checkLauncher(t, twoHosts, s.nodes[0].with(append(launcher, "-x", "TUTTI_ADDR=n1:7400")...))
}
