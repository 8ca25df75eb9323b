package memory_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/memory"
)

func TestMakeIsLikeTheBuiltIn(t *testing.T) {
	for _, n := range []int{0, 1, 1023, 1 << 20} {
		s, err := memory.Make[float64](n)
		require.NoError(t, err)
		assert.Equal(t, make([]float64, n), s)
		assert.Equal(t, n, cap(s))
		for i := range s {
			s[i] = 1 // the next slice must be zero all the same
		}
		require.NoError(t, memory.Free(s[:0]))
	}
	empty, err := memory.Make[struct{}](5)
	require.NoError(t, err)
	assert.Len(t, empty, 5)
	assert.NoError(t, memory.Free(empty))
}

func TestMakeRefuses(t *testing.T) {
	_, err := memory.Make[int](-1)
	assert.ErrorContains(t, err, "length -1")
	_, err = memory.Make[int](math.MaxInt)
	assert.ErrorContains(t, err, "out of range")
	_, err = memory.Make[byte](math.MaxInt / 2)
	assert.ErrorContains(t, err, "more than the machine")
	_, err = memory.Make[string](1)
	assert.ErrorContains(t, err, "string holds pointers")
}

func TestFreeTakesOnlyWhatMakeGave(t *testing.T) {
	s, err := memory.Make[int32](10)
	require.NoError(t, err)
	assert.Error(t, memory.Free(make([]int32, 10)))
	assert.Error(t, memory.Free(s[1:]))
	assert.NoError(t, memory.Free(s))
	assert.ErrorContains(t, memory.Free(s), "already freed")
	assert.NoError(t, memory.Free[int](nil))
}
