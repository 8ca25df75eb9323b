package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/cuda/internal/gpucomm"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/onesided"
	"github.com/tutti-go/tutti/internal/onesided/device"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// A joiner is a GPU under NCCL as a [device.Joiner].
type joiner struct {
	gpucomm.Joiner
	options
}

// Library implements [device.Delegator].
func (joiner) Library() string { return "NCCL" }

// Do implements [device.Delegator].
func (j joiner) Do(fn func() error) error { return j.GPU.Do(fn) }

// A place is a GPU as NCCL tells them apart. It takes no two ranks in one place.
type place struct {
	UUID   [16]byte
	HostID string
}

// Join implements [device.Joiner].
func (j joiner) Join(ctx context.Context, c *comm.Comm, s *onesided.Session) (device.Member, error) {
	library, failure := libnccl.Load(j.library)
	places, err := allGather(ctx, c, place{j.GPU.UUID, os.Getenv("NCCL_HOSTID")}, cmp.Or(failure, checkEnvironment()))
	if err != nil {
		return nil, err
	}
	own, err := j.Joiner.Join(ctx, c, s)
	if hasDuplicates(places) {
		return own, err
	}
	n := &communicator{gpu: j.GPU, group: (*group.Group)(c), turn: newTurn()}
	if err := n.connect(ctx, c, library, err); err != nil {
		if own != nil {
			err = errors.Join(err, own.Close())
		}
		return nil, err
	}
	return newMember(own.(*gpucomm.Member), c, n), nil
}

// checkEnvironment refuses the variables by which NCCL would override what [communicator.setUp] asks of it.
func checkEnvironment() error {
	for _, bad := range []struct{ name, value string }{{"NCCL_COMM_BLOCKING", "1"}, {"NCCL_COMM_SPLIT_SHARE_RESOURCES", "0"}} {
		if strings.TrimSpace(os.Getenv(bad.name)) == bad.value {
			return fmt.Errorf("with %s=%s, nothing could end NCCL's wait for a rank that has failed: unset it", bad.name, bad.value)
		}
	}
	return nil
}

func hasDuplicates(places []place) bool {
	taken := make(map[place]bool)
	for _, p := range places {
		taken[p] = true
	}
	return len(taken) < len(places)
}

// allGather returns every rank's value, or on all ranks the failure of any.
func allGather[T any](ctx context.Context, c *comm.Comm, mine T, failure error) ([]T, error) {
	all, _, err := group.AllGatherOrFail(ctx, (*group.Group)(c), call.NewDevice, mine, failure)
	return all, err
}

// connect is the collective that makes NCCL's communicator. It fails on all ranks if one brings a
// failure or meets one, and then leaves nothing behind.
func (n *communicator) connect(ctx context.Context, c *comm.Comm, library *libnccl.Library, failure error) error {
	failure = cmp.Or(failure, n.alarm.open(ctx, c), n.allocate())
	var id []byte
	if c.Rank() == 0 && failure == nil {
		failure = n.gpu.Do(func() (err error) {
			n.id, err = library.NewID()
			return err
		})
		id = n.id[:]
	}
	ids, err := allGather(ctx, c, id, failure)
	if err != nil {
		return errors.Join(err, n.free())
	}
	copy(n.id[:], ids[0])
	if err := n.setUp(ctx, c, library); err != nil {
		n.abort()
		return errors.Join(err, n.free())
	}
	live.Store(n, nil)
	return nil
}

// setUp is the collective that makes the parent, and then the child.
func (n *communicator) setUp(ctx context.Context, c *comm.Comm, library *libnccl.Library) error {
	failure := n.gpu.Do(func() (err error) {
		config := libnccl.NewConfig()
		config.Blocking = 0
		config.SplitShare = 1
		n.parent.comm, err = library.Join(n.id, c.Rank(), c.Size(), config)
		return err
	})
	if err := n.awaitReady(ctx, c, failure); err != nil {
		return err
	}
	failure = n.gpu.Do(func() (err error) {
		config := libnccl.NewConfig()
		config.Blocking = 1
		n.child.comm, err = n.parent.comm.Duplicate(c.Rank(), config)
		return err
	})
	return n.awaitReady(ctx, c, failure)
}

// awaitReady waits for the parent's last call on all ranks. NCCL would wait for ever for a rank on which it has
// failed, so the ranks compare their states as they go.
func (n *communicator) awaitReady(ctx context.Context, c *comm.Comm, failure error) error {
	const longestNap = 20 * time.Millisecond
	for nap := 100 * time.Microsecond; ; nap = min(2*nap, longestNap) {
		var ready bool
		if failure == nil {
			ready, failure = gpu.Get(n.gpu, n.parent.idle)
		}
		all, err := allGather(ctx, c, ready, failure)
		if err != nil || !slices.Contains(all, false) {
			return err
		}
		time.Sleep(nap)
	}
}
