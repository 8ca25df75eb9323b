package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// loopbackBytes returns how much the loopback interface has carried.
func loopbackBytes() (n int, err error) {
	devices, err := os.ReadFile("/proc/net/dev")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(devices)) {
		if counts, ok := strings.CutPrefix(strings.TrimSpace(line), "lo:"); ok {
			_, err := fmt.Sscan(counts, &n)
			return n, err
		}
	}
	return 0, errors.New("there is no loopback interface")
}

// overLoopback runs a job, and fails it if loopback carried less than the data of one repetition.
// Told to use only TCP, an MPI may still copy through shared memory, and says nothing. Other traffic
// on the machine can hide that, but cannot fail an honest job.
func overLoopback(size int, run func() (sample, error)) (sample, error) {
	before, err := loopbackBytes()
	if err != nil {
		return sample{}, err
	}
	s, err := run()
	if err != nil {
		return s, err
	}
	after, err := loopbackBytes()
	if least := size * s.iterations; err == nil && after-before < least {
		err = fmt.Errorf("did not use TCP: loopback carried %d bytes, and one repetition moves %d", after-before, least)
	}
	return s, err
}
