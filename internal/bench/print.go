package bench

import (
	"encoding/json"
	"fmt"
	"io"
)

// A Printer writes a report as nccl-tests' table, a row at a time, or as one JSON object at the end.
type Printer struct {
	Out  io.Writer
	JSON bool
}

const heading = `# %s on %d ranks, %s memory%s, median of %d repetitions
#
#                                                            out-of-place                         in-place
#       size         count      type   redop    root        time   algbw   busbw  #wrong        time   algbw   busbw  #wrong
#        (B)    (elements)                                  (us)  (GB/s)  (GB/s)                (us)  (GB/s)  (GB/s)
`

// progress prints the latest result.
func (p Printer) progress(r *report) error {
	if p.JSON {
		return nil
	}
	if len(r.Results) == 1 {
		mode := ""
		if r.Reproducible {
			mode = ", reproducible"
		}
		if r.Ordered {
			mode += ", on a stream"
		}
		if _, err := fmt.Fprintf(p.Out, heading, r.Operation, r.Ranks, r.Memory, mode, r.Repetitions); err != nil {
			return err
		}
	}
	last := r.Results[len(r.Results)-1]
	_, err := fmt.Fprintf(p.Out, "%12d  %12d  %8s  %6s  %6d%s%s\n",
		last.Size, last.Count, r.Type, r.Op, r.Root, columns(last.OutOfPlace), columns(last.InPlace))
	return err
}

func (p Printer) finish(r *report) error {
	if p.JSON {
		encoder := json.NewEncoder(p.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	for _, y := range r.Yardsticks {
		if _, err := fmt.Fprintf(p.Out, "# %-21s: %.2f %s (%s)\n", y.Name, y.Value, y.Unit, y.What); err != nil {
			return err
		}
	}
	verdict := "OK"
	if r.Wrong > 0 {
		verdict = "FAILED"
	}
	// Scripts that read nccl-tests' output look for these very words.
	_, err := fmt.Fprintf(p.Out, "# Out of bounds values : %d %s\n# Avg bus bandwidth    : %.4g\n", r.Wrong, verdict, r.AvgBusBW)
	return err
}

func columns(t *timing) string {
	if t == nil {
		return fmt.Sprintf("  %10s  %6[1]s  %6[1]s  %6[1]s", "N/A")
	}
	return fmt.Sprintf("  %10.2f  %6.2f  %6.2f  %6d", t.Micros, t.AlgBW, t.BusBW, t.Wrong)
}
