package main

import (
	"fmt"
	"slices"
	"strings"
)

// String lays out the times, the ratios, the verdict and any failures.
func (t table) String() string {
	var b strings.Builder
	ratios := t.ratios()

	fmt.Fprintf(&b, "%s: %s\n%8s", t.name, t.title, "µs")
	for _, col := range t.columns {
		fmt.Fprintf(&b, "%12s", col.name)
	}
	fmt.Fprintf(&b, "%9s\n", "ratio")
	for row, label := range t.rows {
		fmt.Fprintf(&b, "%8s", label)
		for _, col := range t.columns {
			fmt.Fprintf(&b, "%12s", col.cell(row))
		}
		if ratios != nil {
			fmt.Fprintf(&b, "%8.2f×", ratios[row])
		}
		b.WriteByte('\n')
	}

	fmt.Fprintln(&b, t.verdict())
	if t.note != "" {
		fmt.Fprintln(&b, t.note)
	}
	for _, col := range t.columns {
		if col.err != nil {
			fmt.Fprintf(&b, "%s failed: %v\n", col.name, col.err)
		} else if col.rounds[0][0].noSharedHeap {
			fmt.Fprintf(&b, "%s: MPI_Alloc_mem returned private memory here, so the shared heap was not in use.\n", col.name)
		}
	}
	return b.String()
}

func (c column) cell(row int) string {
	if c.err != nil {
		return "failed"
	}
	switch micros := c.micros(row); {
	case micros < 10:
		return fmt.Sprintf("%.2f", micros)
	case micros < 100:
		return fmt.Sprintf("%.1f", micros)
	default:
		return fmt.Sprintf("%.0f", micros)
	}
}

// verdict says in one line whether the target holds.
func (t table) verdict() string {
	ratios := t.ratios()
	if ratios == nil {
		return "no verdict: a contender failed"
	}
	line := fmt.Sprintf("geometric mean %.2f× (target %g×)", geomean(ratios), t.target.geomean)
	if t.target.minimum > 0 {
		line += fmt.Sprintf(", minimum %.2f× (target %g×)", slices.Min(ratios), t.target.minimum)
	}
	if t.target.metBy(ratios) {
		return line + ": holds"
	}
	return line + ": MISSED"
}
