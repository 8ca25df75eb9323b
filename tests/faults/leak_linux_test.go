package faults

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/testjob"
)

func TestJoiningAgainAndAgainLeaksNothing(t *testing.T) {
	rounds := 100
	if os.Getenv("LONG_TESTS") != "" {
		rounds = 1000
	}
	for _, l := range []testjob.Layout{testjob.Processes, testjob.ByHand, testjob.ByHandTCP} {
		t.Run(l.Name, func(t *testing.T) {
			job := l.Prepare(t, 3, func(ctx context.Context, _ int) {
				goroutines, mappings := goleak.IgnoreCurrent(), sharedMappings(t)
				joinAndLeave(ctx, t) // the runtime opens its poller on first use, and keeps it
				descriptors := openDescriptors(t)
				for range rounds {
					joinAndLeave(ctx, t)
				}
				goleak.VerifyNone(t, goroutines)
				assert.Subset(t, descriptors, openDescriptors(t))
				assert.Equal(t, mappings, sharedMappings(t))
			})
			job.LaunchAll()
			job.ExpectAll()
		})
	}
}

func joinAndLeave(ctx context.Context, t *testing.T) {
	c, err := comm.Init(ctx)
	require.NoError(t, err)
	require.NoError(t, collectives.Barrier(ctx, c))
	require.NoError(t, c.Close())
}

// openDescriptors returns what each of this process's descriptors refers to.
func openDescriptors(t *testing.T) []string {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	var targets []string
	for _, entry := range entries {
		// The descriptor that read the directory has gone by now.
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			targets = append(targets, entry.Name()+" "+target)
		}
	}
	return targets
}

// sharedMappings leaves out the private ones, which come and go with the runtime's heap.
func sharedMappings(t *testing.T) []string {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	var shared []string
	for line := range strings.Lines(string(maps)) {
		if permissions := strings.Fields(line)[1]; strings.HasSuffix(permissions, "s") {
			shared = append(shared, line)
		}
	}
	return shared
}
