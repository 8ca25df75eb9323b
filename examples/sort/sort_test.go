package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/comm"
)

// randomKeys returns n keys below limit, which depend only on the arguments.
func randomKeys(rank, n int, limit uint32) []uint32 {
	rng := rand.New(rand.NewPCG(1, uint64(rank)))
	keys := make([]uint32, n)
	for i := range keys {
		keys[i] = rng.Uint32N(limit)
	}
	return keys
}

// sortOnRanks returns what each rank ends with.
func sortOnRanks(t *testing.T, ranks int, keysOf func(rank int) []uint32) [][]uint32 {
	t.Helper()
	parts := make([][]uint32, ranks)
	require.NoError(t, comm.Run(t.Context(), ranks, func(ctx context.Context, c *comm.Comm) (err error) {
		parts[c.Rank()], err = sampleSort(ctx, c, keysOf(c.Rank()))
		return err
	}))
	return parts
}

func TestEqualsASerialSort(t *testing.T) {
	for name, keysOf := range map[string]func(rank int) []uint32{
		"distinct":              func(rank int) []uint32 { return randomKeys(rank, 5000, 1<<31) },
		"duplicates":            func(rank int) []uint32 { return randomKeys(rank, 1000, 5) },
		"all equal":             func(rank int) []uint32 { return randomKeys(rank, 1000, 1) },
		"even ranks empty":      func(rank int) []uint32 { return randomKeys(rank, rank%2*rank*300, 1000) },
		"fewer keys than ranks": func(rank int) []uint32 { return randomKeys(rank, max(0, 2-rank), 1000) },
		"no keys":               func(int) []uint32 { return nil },
	} {
		for _, ranks := range []int{1, 2, 3, 4, 7} {
			t.Run(fmt.Sprintf("%s on %d ranks", name, ranks), func(t *testing.T) {
				want := []uint32{}
				for rank := range ranks {
					want = append(want, keysOf(rank)...)
				}
				slices.Sort(want)
				assert.Equal(t, want, append([]uint32{}, slices.Concat(sortOnRanks(t, ranks, keysOf)...)...))
			})
		}
	}
}

func TestDistinctKeysAreSpreadEvenly(t *testing.T) {
	const n = 5000
	for rank, part := range sortOnRanks(t, 4, func(rank int) []uint32 { return randomKeys(rank, n, 1<<31) }) {
		assert.InEpsilon(t, n, len(part), 0.1, "rank %d", rank)
	}
}
