package main

import (
	"context"
	"fmt"
	"log"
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

// compare measures c, on hosts of its own if it needs them.
func (r *runner) compare(ctx context.Context, c benchCase) (t table, err error) {
	j := job{benchCase: c, cpus: r.cores}
	if c.cores > 0 {
		j.cpus = j.cpus[:min(c.cores, len(j.cpus))]
	}
	if c.twoHosts {
		if j.network, err = newNetwork(ctx); err != nil {
			return table{benchCase: c, skipped: err}, nil
		}
		defer func() { err = j.network.remove(ctx) }()
	}
	return r.takeTurns(ctx, j, c.contenders()), nil
}

// takeTurns runs the contenders one straight after another at each size, so that the times which a
// ratio divides are as close together as they can be. Each round starts with another of them, so that
// none always runs first. A contender that fails is not run again.
func (r *runner) takeTurns(ctx context.Context, j job, who []contender) table {
	t, sizes := table{benchCase: j.benchCase}, r.sizes
	if j.onlySize > 0 {
		sizes = []int{j.onlySize}
	}
	for _, size := range sizes {
		t.rows = append(t.rows, formatSize(size))
	}
	if j.operation == launchToExit {
		t.rows, sizes = []string{"job"}, []int{0}
	}
	for _, each := range who {
		t.columns = append(t.columns, column{name: each.name, samples: make([][]sample, len(sizes))})
	}
	for round := range r.rounds {
		for row, size := range sizes {
			j.size = size
			for turn := range who {
				i := (round + turn) % len(who)
				if col := &t.columns[i]; col.err == nil {
					var s sample
					s, col.err = r.measure(ctx, j, who[i])
					col.samples[row] = append(col.samples[row], s)
				}
			}
		}
	}
	t.checkIterations()
	return t
}

// measure runs one job of one contender.
func (r *runner) measure(ctx context.Context, j job, who contender) (sample, error) {
	commands := who.commands(r.workspace, j)
	for i := range commands {
		if j.cores > 0 {
			commands[i] = commands[i].under("taskset", "-c", strings.Join(j.cpus, ","))
		}
		if r.verbose {
			log.Print(commands[i])
		}
	}
	if j.operation == launchToExit {
		return r.timeLaunch(ctx, commands)
	}
	run := func() (sample, error) {
		out, err := r.run(ctx, commands)
		if err != nil {
			return sample{}, err
		}
		return parseSample(out, j.size)
	}
	if j.tcp {
		return overLoopback(j.size, run)
	}
	return run()
}

// timeLaunch returns the median of several runs, after one that brings the files into memory.
func (r *runner) timeLaunch(ctx context.Context, commands []command) (sample, error) {
	const repetitions = 5
	var micros []float64
	for range 1 + repetitions {
		start := time.Now()
		if _, err := r.run(ctx, commands); err != nil {
			return sample{}, err
		}
		micros = append(micros, time.Since(start).Seconds()*1e6)
	}
	return sample{micros: median(micros[1:]), iterations: 1}, nil
}

func (r *runner) run(ctx context.Context, commands []command) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("timed out after %v", r.timeout))
	defer cancel()
	return together(ctx, commands)
}
