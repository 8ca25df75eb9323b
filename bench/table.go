package main

import (
	"fmt"
	"math"
	"slices"
)

// A table is the outcome of one case.
type table struct {
	benchCase
	rows    []string
	columns []column // in the order of the case's contenders
}

// A column is what one contender measured.
type column struct {
	name   string
	rounds [][]sample // by round, then by row
	err    error      // if not nil, the rounds do not count
}

// micros returns the median over the rounds.
func (c column) micros(row int) float64 {
	var values []float64
	for _, samples := range c.rounds {
		values = append(values, samples[row].micros)
	}
	return median(values)
}

// checkIterations fails a twin whose method has drifted from Tutti's.
func (t table) checkIterations() {
	ours := t.columns[0]
	for i, col := range t.columns {
		if ours.err != nil || col.err != nil {
			continue
		}
		for row, s := range col.rounds[0] {
			if want := ours.rounds[0][row].iterations; s.iterations != want {
				t.columns[i].err = fmt.Errorf("made %d calls at %s, where Tutti made %d", s.iterations, t.rows[row], want)
			}
		}
	}
}

// ratios returns, for each row, the fastest peer's time over Tutti's. It returns nil if Tutti or a
// peer failed, since the missing one might have been the fastest.
func (t table) ratios() []float64 {
	counted := t.columns[:1+len(t.peers)]
	if anyFailed(counted) {
		return nil
	}
	var ratios []float64
	for row := range t.rows {
		fastest := math.Inf(1)
		for _, peer := range counted[1:] {
			fastest = min(fastest, peer.micros(row))
		}
		ratios = append(ratios, fastest/counted[0].micros(row))
	}
	return ratios
}

func anyFailed(columns []column) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return c.err != nil })
}

func (t target) metBy(ratios []float64) bool {
	return geomean(ratios) >= t.geomean && slices.Min(ratios) >= t.minimum
}

func geomean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
