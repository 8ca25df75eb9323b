package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSizes(t *testing.T) {
	sizes, err := parseSizes("8,1032,64k,16M,1G")
	require.NoError(t, err)
	var labels []string
	for _, size := range sizes {
		labels = append(labels, formatSize(size))
	}
	assert.Equal(t, []string{"8 B", "1032 B", "64 KiB", "16 MiB", "1 GiB"}, labels)

	for _, bad := range []string{"", "8,", "0", "-8", "12", "2G", "1T"} {
		_, err := parseSizes(bad)
		assert.ErrorContains(t, err, "--sizes", bad)
	}
}

func TestSelectCases(t *testing.T) {
	selected, err := selectCases("launch,allreduce-tcp")
	require.NoError(t, err)
	require.Len(t, selected, 2)
	assert.Equal(t, launchToExit, selected[0].operation)
	assert.Equal(t, []*library{openMPILibrary}, librariesOf(selected[1:]))

	_, err = selectCases("allreduce,sort")
	assert.ErrorContains(t, err, `no case "sort"`)
}

func TestParseSample(t *testing.T) {
	out := `warning
{"results":[{"size":4},{"size":8,"iterations":1000,"out_of_place":{"time_us":0.25,"wrong":0}}],"no_shared_heap":true}
another warning`
	s, err := parseSample([]byte(out), 8)
	require.NoError(t, err)
	assert.Equal(t, sample{0.25, 1000, true}, s)

	for out, want := range map[string]string{
		``:                         "unreadable output",
		`{"results":[{"size":8`:    "unreadable output",
		`{"results":[]}`:           "no results",
		`{"results":[{"size":4}]}`: "measured 4 bytes, want 8",
		`{"results":[{"size":8}]}`: "no time for 8 bytes",
		`{"results":[{"size":8,"out_of_place":{"time_us":1,"wrong":3}}]}`: "3 wrong elements at 8 bytes",
	} {
		_, err := parseSample([]byte(out), 8)
		assert.ErrorContains(t, err, want)
	}
}
