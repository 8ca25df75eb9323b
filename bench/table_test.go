package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func measured(name string, rounds ...[]float64) column {
	col := column{name: name}
	for _, round := range rounds {
		var samples []sample
		for _, micros := range round {
			samples = append(samples, sample{micros: micros, iterations: 100})
		}
		col.rounds = append(col.rounds, samples)
	}
	return col
}

// exampleTable has a different fastest peer in each row, an extra that beats all, and outliers.
func exampleTable() table {
	return table{
		benchCase: benchCase{name: "example", title: "An example", peers: make([]contender, 2), target: target{1.9, 1}},
		rows:      []string{"8 B", "1 MiB"},
		columns: []column{
			measured("Tutti", []float64{0.5, 900}, []float64{70, 200}, []float64{0.4, 100}),
			measured("A", []float64{2, 500}),
			measured("B", []float64{30, 190}, []float64{50, 210}),
			measured("extra", []float64{0.1, 1}),
		},
	}
}

func TestRatioIsAgainstTheFastestPeerAtEachSize(t *testing.T) {
	assert.Equal(t, `example: An example
      µs       Tutti           A           B       extra    ratio
     8 B        0.50        2.00        40.0        0.10    4.00×
   1 MiB         200         500         200        1.00    1.00×
geometric mean 2.00× (target 1.9×), minimum 1.00× (target 1×): holds
`, exampleTable().String())
}

func TestTargetNeedsBothBounds(t *testing.T) {
	ratios := []float64{8, 0.5}
	assert.True(t, target{1.9, 0.5}.metBy(ratios))
	assert.False(t, target{2.1, 0.5}.metBy(ratios))
	assert.False(t, target{1.9, 0.6}.metBy(ratios))
}

func TestFailedPeerLeavesNoVerdict(t *testing.T) {
	tab := exampleTable()
	tab.columns[1].err = errors.New("crashed")
	assert.Contains(t, tab.String(), "no verdict: a contender failed\nA failed: crashed\n")
	assert.NotContains(t, tab.String(), "×")
}

func TestFailedExtraIsReportedBesideTheVerdict(t *testing.T) {
	tab := exampleTable()
	tab.columns[3].err = errors.New("crashed")
	assert.Contains(t, tab.String(), ": holds\nextra failed: crashed\n")
}

func TestTwinMustMakeAsManyCalls(t *testing.T) {
	tab := exampleTable()
	tab.columns[2].rounds[0][1].iterations = 7
	tab.checkIterations()
	assert.NoError(t, tab.columns[1].err)
	assert.EqualError(t, tab.columns[2].err, "made 7 calls at 1 MiB, where Tutti made 100")
}
