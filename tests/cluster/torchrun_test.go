//go:build linux

package cluster

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRanksJoinUnderTorchrunOnOneHost(t *testing.T) {
	t.Parallel()
	torchrun, s := tool(t, "torch", "torchrun"), newSite(t, 1)
	checkLauncher(t, oneHost, s.nodes[0].with(torchrun, "--standalone", "--nproc-per-node=4", "--no-python"))
}

// onBoth runs torchrun on two nodes, each with a flag of its own before the common ones.
func onBoth(s *site, torchrun string, own [2]string, common ...string) string {
	var agents []*process
	for i, n := range s.nodes {
		agents = append(agents, n.start(slices.Concat([]string{torchrun, "--nnodes=2", "--nproc-per-node=2", "--no-python", own[i]}, common)...))
	}
	return agents[0].succeed() + agents[1].succeed()
}

func TestRanksJoinUnderTorchrunOnTwoHosts(t *testing.T) {
	t.Parallel()
	torchrun, s := tool(t, "torch", "torchrun"), newSite(t, 2)
	assertTrained(t, onBoth(s, torchrun, [2]string{"--node-rank=0", "--node-rank=1"}, "--master-addr=n1", program(t, "train"), steps))
}

func TestRanksJoinAgainWhenTorchrunRestartsThem(t *testing.T) {
	t.Parallel()
	torchrun, s := tool(t, "torch", "torchrun"), newSite(t, 2)
	output := onBoth(s, torchrun, [2]string{"--rdzv-conf=is_host=1", "--rdzv-conf=is_host=0"},
		"--rdzv-backend=c10d", "--rdzv-endpoint=n1", "--max-restarts=3", program(t, "survey"), s.path("failed"))
	assert.FileExists(t, s.path("failed"))
	assertSurveyed(t, twoHosts, output)
}
