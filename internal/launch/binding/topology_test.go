package binding

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestRanksFollowTheTopologyWithinTheMask(t *testing.T) {
	sys := fstest.MapFS{} // two nodes of two cores of two threads
	for cpu := range 8 {
		core := cpu % 4
		sys[fmt.Sprintf("cpu%d/topology/thread_siblings_list", cpu)] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", core, core+4)}
		sys[fmt.Sprintf("cpu%d/node%d", cpu, core/2)] = &fstest.MapFile{}
	}
	mask := []int{1, 2, 3, 5, 6}
	assert.Equal(t, [][]int{{1, 5}, {2, 6}, {3}, {1, 5}}, plan(sys, mask, Core, 4))
	assert.Equal(t, [][]int{{1, 5}, {1, 5}, {2, 3, 6}, {2, 3, 6}}, plan(sys, mask, NUMA, 4))
	assert.Equal(t, [][]int{{1}, {2}}, plan(fstest.MapFS{}, mask, Core, 2))
	assert.Equal(t, [][]int{mask, mask}, plan(fstest.MapFS{}, mask, NUMA, 2))
}
