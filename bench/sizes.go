package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// targetSizes are the sizes that the targets are set for.
const targetSizes = "8,1K,64K,1M,16M,64M"

// parseSizes reads a list of byte counts, with K, M or G for a power of 1,024.
func parseSizes(list string) ([]int, error) {
	var sizes []int
	for field := range strings.SplitSeq(list, ",") {
		digits, shift := strings.ToUpper(field), 0
		for i, suffix := range []string{"K", "M", "G"} {
			if rest, ok := strings.CutSuffix(digits, suffix); ok {
				digits, shift = rest, 10*(i+1)
				break
			}
		}
		// MPI counts elements in a C int, and a block is at least a float32 for each of two ranks.
		n, err := strconv.Atoi(digits)
		if err != nil || n <= 0 || n > math.MaxInt32>>shift || n<<shift%8 != 0 {
			return nil, fmt.Errorf("--sizes %q: want a multiple of 8 bytes below 2G, such as 8, 64K or 16M", field)
		}
		sizes = append(sizes, n<<shift)
	}
	return sizes, nil
}

func formatSizes(sizes []int) (labels []string) {
	for _, size := range sizes {
		labels = append(labels, formatSize(size))
	}
	return labels
}

// formatSize returns the label of a row. Only a launch has no bytes.
func formatSize(bytes int) string {
	if bytes == 0 {
		return "job"
	}
	units := []string{"B", "KiB", "MiB", "GiB"}
	for bytes%1024 == 0 && len(units) > 1 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprint(bytes, " ", units[0])
}
