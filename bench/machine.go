package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// usableCores returns the number of one CPU of each core that this process may run on.
// Two threads of a core count once.
func usableCores() ([]string, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(0, &mask); err != nil {
		return nil, fmt.Errorf("reading the affinity mask: %w", err)
	}
	var cpus []string
	seen := map[string]bool{}
	for cpu, left := 0, mask.Count(); left > 0; cpu++ {
		if !mask.IsSet(cpu) {
			continue
		}
		left--
		siblings, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		if err != nil || !seen[string(siblings)] {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
		seen[string(siblings)] = true
	}
	return cpus, nil
}

// processorName returns the model that the kernel reports, if it does.
func processorName() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return "unknown processor"
}
