package ucx

import (
	"net/netip"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheDefaultDevicesAreTheLiveAdaptersAndTheJobsInterface(t *testing.T) {
	sys := fstest.MapFS{
		"class/infiniband/mlx5_0/ports/1/state": {Data: []byte("4: ACTIVE\n")},
		"class/infiniband/mlx5_0/ports/2/state": {Data: []byte("1: DOWN\n")},
		"class/infiniband/mlx5_1/ports/1/state": {Data: []byte("4: ACTIVE\n")},
	}
	loopback := netip.MustParseAddr("127.0.0.1")
	assert.Equal(t, "mlx5_0:1,mlx5_1:1,"+interfaceOf(loopback), defaultDevices(sys, loopback))
	assert.Empty(t, defaultDevices(sys, netip.MustParseAddr("203.0.113.77")))
}
