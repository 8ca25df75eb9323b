package main

import (
	"errors"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMarkdownSummary(t *testing.T) {
	launch := table{
		benchCase: benchCase{label: "Launch", operation: launchToExit, peers: make([]contender, 1), target: atLeast(3, 0)},
		sizes:     []int{0},
		columns:   []column{measured("Tutti", []float64{1e6}), measured("A", []float64{2e6})},
	}
	skipped := table{benchCase: benchCase{label: "Hosts"}, skipped: errors.New("no root")}
	assert.Equal(t, `A processor, 2 cores; mpich 5.0.2; rounds: 1 to 3.
A cell has Tutti's time in µs, and the ratio. The spread is the mean with every size at its lowest round, and at its highest.
`+sizesWarning+`

| Case | 8 B | 1 MiB | Geometric mean | Spread | Target | Verdict |
|---|---|---|---|---|---|---|
| `+"`Example`"+` | 0.50, 4.00× | 200, 1.00× | **2.00×** | 0.10–3.24 | 1.9×, none below 1× | holds |

| Case | Tutti, µs | Ratio | Spread | Target | Verdict |
|---|---|---|---|---|---|
| Launch | 1,000,000 | **2.00×** | 2.00–2.00 | 3× | **missed** |

- Hosts: skipped: no root
`, results{exampleSetting, []table{launch, skipped, exampleTable()}}.markdown())
}

func TestBarShowsWhichBoundWasMissed(t *testing.T) {
	for goal, want := range map[target]bar{
		atLeast(1.9, 1):   {"Example", "2.00×  ", 2, 1.9, false},
		atLeast(2.1, 1):   {"Example", "2.00×  missed", 2, 2.1, true},
		atLeast(1.9, 1.5): {"Example", "2.00×  missed: 1.00× at 1 MiB", 2, 1.9, true},
		atMost(2.5):       {"Example", "costs 2.00×  missed: 4.00× at 8 B", 0.5, 0.4, true},
	} {
		tab := exampleTable()
		tab.target = goal
		assert.Equal(t, want, barOf(tab))
	}
}

func TestPlotsAreSmallAndOnlyAMissIsRed(t *testing.T) {
	colors := func(dir, name string) map[color.Color]bool {
		file, err := os.Open(filepath.Join(dir, name))
		require.NoError(t, err)
		defer file.Close()
		img, err := png.Decode(file)
		require.NoError(t, err)
		assert.Equal(t, color.RGBA{255, 255, 255, 255}, img.At(0, 0))
		size, err := file.Seek(0, io.SeekEnd)
		require.NoError(t, err)
		assert.Less(t, size, int64(50<<10))
		used := map[color.Color]bool{}
		for y := range img.Bounds().Dy() {
			for x := range img.Bounds().Dx() {
				used[img.At(x, y)] = true
			}
		}
		return used
	}
	dir, r := filepath.Join(t.TempDir(), "new"), results{exampleSetting, []table{exampleTable()}}
	require.NoError(t, r.drawPlots(dir))
	assert.Contains(t, colors(dir, "times.png"), blue)
	assert.NotContains(t, colors(dir, "ratios.png"), red)

	r.tables[0].target = atLeast(3, 0)
	require.NoError(t, r.drawPlots(dir))
	assert.Contains(t, colors(dir, "ratios.png"), red)

	r.tables[0].columns[1].err = errors.New("crashed")
	assert.ErrorContains(t, r.drawPlots(dir), "no case has figures")
}
