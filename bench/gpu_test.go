package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gpuOutput returns what a contender prints that takes the same time at every size.
func gpuOutput(micros float64, wrong int) []byte {
	var results []string
	for _, size := range gpuSizes {
		results = append(results, fmt.Sprintf(`{"size": %d, "in_place": {"time_us": %v, "wrong": %d}}`, size, micros, wrong))
	}
	return fmt.Appendf(nil, `[Gloo] connected
		{"results": [%s], "yardsticks": [{"name": "empty kernel", "value": 9}, {"name": "copy bandwidth", "value": 53687.0912},
		{"name": "kernel round trip", "value": 25}, {"name": "CPU round trip", "value": 20}, {"name": "CPU round trip to GPU", "value": 22}]}`, strings.Join(results, ","))
}

func TestGPUTargetsAreJudgedAgainstTheBetterPeer(t *testing.T) {
	taking := func(micros float64) gpuReport {
		r, err := parseGPUReport(gpuOutput(micros, 0))
		require.NoError(t, err)
		return r
	}
	text := gpuTable{ranks: 2, tutti: taking(20), gloo: taking(1000), nccl: taking(5000)}.String()
	for _, want := range []string{
		"50.00x; target at least 100x: MISSED",
		"50.00x; target at least 30x: met",
		"0.45x; target at least 0.5x: MISSED",
		"100.00%; target at least 85%: met",
		"NaN us; target at most 30 us: MISSED",
		"5.00 us; target at most 10 us: met",
		"on the GPU: 3.00 us",
	} {
		assert.Contains(t, text, want)
	}
}

func TestAWrongOrMissingGPUResultIsRefused(t *testing.T) {
	_, err := parseGPUReport(gpuOutput(20, 3))
	assert.ErrorContains(t, err, "3 wrong elements at 8 bytes")
	_, err = parseGPUReport([]byte(`{"results": []}`))
	assert.ErrorContains(t, err, "no time for 8 bytes")
}
