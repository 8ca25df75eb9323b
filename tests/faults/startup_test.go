package faults

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/testjob"
)

// joinAndSum is the whole of a rank in a job of three.
func joinAndSum(ctx context.Context, t *testing.T, rank int) {
	fmt.Println("joining")
	c, err := comm.Init(ctx)
	require.NoError(t, err)
	assert.Equal(t, rank, c.Rank())
	sum := []int{1 << rank}
	assert.NoError(t, collectives.AllReduce(ctx, c, sum, sum, collectives.Sum))
	assert.Equal(t, 0b111, sum[0])
	assert.NoError(t, c.Close())
}

func TestRanksStartByHandInAnyOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			job := testjob.ByHand.Prepare(t, 3, func(ctx context.Context, rank int) { joinAndSum(ctx, t, rank) })
			for _, rank := range order {
				job.Launch(rank)
				job.Await(rank, "joining")
			}
			job.ExpectAll()
		})
	}
}

func TestInitNamesASettingThatDiffers(t *testing.T) {
	for _, setting := range []string{"TUTTI_TRANSPORTS=tcp", "TUTTI_PEER_TIMEOUT=7s", "TUTTI_STALL_WARNING=9s"} {
		for _, odd := range []int{0, 2} {
			t.Run(fmt.Sprintf("%s-on-%d", setting, odd), func(t *testing.T) {
				job := testjob.ByHand.Prepare(t, 3, func(ctx context.Context, _ int) {
					_, err := comm.Init(ctx)
					assert.ErrorContains(t, err, fmt.Sprintf("rank %d has %s", odd, setting))
				})
				job.Launch(odd, setting)
				job.LaunchAll()
				job.ExpectAll()
			})
		}
	}
}

func TestRanksMayDifferInWhatIsTheirOwn(t *testing.T) {
	job := testjob.ByHand.Prepare(t, 3, func(ctx context.Context, rank int) { joinAndSum(ctx, t, rank) })
	job.Launch(0, "GOMAXPROCS=1")
	job.Launch(1, "GOMAXPROCS=8", "TUTTI_INIT_TIMEOUT=1h")
	job.Launch(2, "TUTTI_INTERFACE=127.0.0.0/8")
	job.ExpectAll()
}
