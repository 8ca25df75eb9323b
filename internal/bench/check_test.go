package bench

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/collectives"
)

func TestWrongResultFailsTheRun(t *testing.T) {
	cfg := configure(t, func(f *Flags) { f.Sizes = "4K" })
	cfg.operation.plan = func(ctx context.Context, s setup) trial {
		faulty := planAllReduce(ctx, s)
		call := faulty.call
		faulty.call = func() error {
			err := call()
			if s.c.Rank() == 1 && s.inPlace {
				s.dst[len(s.dst)-1] ^= 1
			}
			return err
		}
		return faulty
	}
	out, err := output(t, cfg, false)
	require.ErrorContains(t, err, "allreduce gave 2 wrong elements") // one in each repetition
	assert.Regexp(t, ` 0( +[\d.]+){3} +2\n# Out of bounds values : 2 FAILED\n`, out)
}

func TestCheckSeesStaleMisplacedAndForeignData(t *testing.T) {
	const count, call = 1000, 7
	for _, dt := range datatypes {
		p, buf := signature(dt, 0), make([]byte, count*dt.size())
		p.fill(buf, call)
		assert.Zero(t, p.mismatches(buf, call), dt)
		assert.Greater(t, p.mismatches(buf, call+1), count*9/10, "stale %s", dt)
		assert.Greater(t, p.mismatches(buf[256*dt.size():], call), count/2, "misplaced %s", dt)
		assert.Greater(t, signature(dt, 1).mismatches(buf, call), count*9/10, "foreign %s", dt)
	}
}

func TestResultsStayExactAtAnyRankCount(t *testing.T) {
	for _, r := range reductions {
		for _, ranks := range []int{1, 2, 7, 300} {
			for i := range period {
				require.LessOrEqual(t, r.result(ranks, i), float64(largestValue), "%s of %d ranks", r, ranks)
			}
		}
	}
	for v := range largestValue + 1 {
		require.EqualValues(t, v, collectives.ToBFloat16(float32(v)).Float32(), "the type with the fewest digits")
	}
}
