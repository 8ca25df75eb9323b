package main

import (
	"cmp"
	"fmt"
	"slices"
)

// A table is the outcome of one case.
type table struct {
	benchCase
	rows    []string
	columns []column // in the order of the case's contenders
	skipped error    // why the case cannot run on this machine
}

// A column is what one contender measured.
type column struct {
	name    string
	samples [][]sample // by row, then by round
	err     error      // if not nil, the samples do not count
}

// micros returns the median over the rounds.
func (c column) micros(row int) float64 {
	var values []float64
	for _, s := range c.samples[row] {
		values = append(values, s.micros)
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
		for row, label := range t.rows {
			if got, want := col.samples[row][0].iterations, ours.samples[row][0].iterations; got != want {
				t.columns[i].err = fmt.Errorf("made %d calls at %s, where Tutti made %d", got, label, want)
			}
		}
	}
}

// ratios returns, for each row, the ratio of the peer that does best against Tutti. It returns nil if
// Tutti or a peer failed, since the missing one might have been the fastest.
//
// That peer is chosen once for the row. Choosing in each round would give the peers several draws of
// luck to Tutti's one.
func (t table) ratios() []ratio {
	counted := t.columns[:1+len(t.peers)]
	if anyFailed(counted) {
		return nil
	}
	var ratios []ratio
	for row := range t.rows {
		var each []ratio
		for _, peer := range counted[1:] {
			each = append(each, ratioOf(peer.samples[row], counted[0].samples[row]))
		}
		ratios = append(ratios, slices.MinFunc(each, func(a, b ratio) int { return cmp.Compare(a.median, b.median) }))
	}
	return ratios
}

func anyFailed(columns []column) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return c.err != nil })
}
