package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// A runner measures cases.
type runner struct {
	workspace *workspace
	cores     []string // one CPU for each usable core
	sizes     []int
	rounds    int
	timeout   time.Duration // of one job
	verbose   bool
}

// A sample is one contender's time at one size in one round.
type sample struct {
	micros       float64
	iterations   int
	noSharedHeap bool // MPI_Alloc_mem returned private memory
}

// compare lets the contenders of c take turns. Each round starts with another of them, so that
// none always runs in the wake of the same one. A contender that fails is not run again.
func (r *runner) compare(ctx context.Context, c benchCase) table {
	t := table{benchCase: c}
	for _, size := range r.sizes {
		t.rows = append(t.rows, formatSize(size))
	}
	if c.operation == launchToExit {
		t.rows = []string{"job"}
	}

	who := c.contenders()
	t.columns = make([]column, len(who))
	for round := range r.rounds {
		for turn := range who {
			i := (round + turn) % len(who)
			col := &t.columns[i]
			col.name = who[i].name
			if col.err != nil {
				continue
			}
			var samples []sample
			if samples, col.err = r.measure(ctx, c, who[i]); col.err == nil {
				col.rounds = append(col.rounds, samples)
			}
		}
	}
	t.checkIterations()
	return t
}

// measure runs one round of one contender, and returns a sample for each row.
func (r *runner) measure(ctx context.Context, c benchCase, who contender) ([]sample, error) {
	cores := r.cores
	if c.cores > 0 {
		cores = cores[:min(c.cores, len(cores))]
	}
	cmd := who.command(r.workspace, job{c, r.sizes, len(cores)})
	if c.cores > 0 {
		cmd.args = append([]string{"taskset", "-c", strings.Join(cores, ",")}, cmd.args...)
	}
	if r.verbose {
		log.Print(cmd)
	}
	if c.operation == launchToExit {
		return r.timeLaunch(ctx, cmd)
	}
	out, err := r.run(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return parseSamples(out, r.sizes)
}

// timeLaunch returns the median of several runs, after one that brings the files into memory.
func (r *runner) timeLaunch(ctx context.Context, cmd command) ([]sample, error) {
	const repetitions = 5
	var micros []float64
	for range 1 + repetitions {
		start := time.Now()
		if _, err := r.run(ctx, cmd); err != nil {
			return nil, err
		}
		micros = append(micros, time.Since(start).Seconds()*1e6)
	}
	return []sample{{micros: median(micros[1:]), iterations: 1}}, nil
}

func (r *runner) run(ctx context.Context, cmd command) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("timed out after %v", r.timeout))
	defer cancel()
	return cmd.output(ctx)
}

// parseSamples reads the JSON of "commrun bench" or of the twin, which must cover the given sizes.
func parseSamples(out []byte, sizes []int) ([]sample, error) {
	var report struct {
		Results []struct {
			Size       int `json:"size"`
			Iterations int `json:"iterations"`
			Timing     struct {
				Micros float64 `json:"time_us"`
				Wrong  int     `json:"wrong"`
			} `json:"out_of_place"`
		} `json:"results"`
		NoSharedHeap bool `json:"no_shared_heap"`
	}
	// Some MPIs print warnings on standard output, before or after the program's.
	start := max(0, bytes.IndexByte(out, '{'))
	if err := json.NewDecoder(bytes.NewReader(out[start:])).Decode(&report); err != nil {
		return nil, fmt.Errorf("unreadable output: %w%s", err, excerpt(string(out)))
	}
	var samples []sample
	var measured []int
	for _, r := range report.Results {
		switch {
		case r.Timing.Wrong > 0:
			return nil, fmt.Errorf("%d wrong elements at %d bytes", r.Timing.Wrong, r.Size)
		case r.Timing.Micros <= 0:
			return nil, fmt.Errorf("no time for %d bytes", r.Size)
		}
		samples = append(samples, sample{r.Timing.Micros, r.Iterations, report.NoSharedHeap})
		measured = append(measured, r.Size)
	}
	if !slices.Equal(measured, sizes) {
		return nil, fmt.Errorf("measured sizes %v, want %v", measured, sizes)
	}
	return samples, nil
}
