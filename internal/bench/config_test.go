package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// quickFlags returns valid flags for a short run, after edit has changed them.
func quickFlags(edit func(*Flags)) Flags {
	f := Flags{
		Ranks: 2, Operation: "allreduce", Type: "float", Op: "sum", Memory: "heap", InPlace: true,
		Factor: 2, Warmup: 1, Iterations: 2, Repetitions: 2,
	}
	edit(&f)
	return f
}

func TestSizes(t *testing.T) {
	for _, test := range []struct {
		edit func(*Flags)
		want []int
	}{
		{func(f *Flags) { f.MinBytes, f.MaxBytes = "1k", "5K" }, []int{1024, 2048, 4096}},
		{func(f *Flags) { f.Factor = 1024 }, []int{8, 8 << 10, 8 << 20}},
		{func(f *Flags) { f.MinBytes = "1G" }, []int{1 << 30}},
		{func(f *Flags) { f.Sizes = "16M, 3" }, []int{16 << 20, 3}},
		{func(f *Flags) { f.Operation = "barrier" }, []int{0}},
	} {
		cfg, err := quickFlags(test.edit).Config()
		require.NoError(t, err)
		assert.Equal(t, test.want, cfg.sizes)
	}
}

func TestBadFlagIsNamedInOneLine(t *testing.T) {
	for want, edit := range map[string]func(*Flags){
		`--collective "sort": want one of allreduce`: func(f *Flags) { f.Operation = "sort" },
		`-d "quad": want one of int,`:                func(f *Flags) { f.Type = "quad" },
		`-o "mean": want one of sum,`:                func(f *Flags) { f.Op = "mean" },
		`-o avg: not defined for int32`:              func(f *Flags) { f.Op, f.Type = "avg", "int32" },
		`-o xor: not defined for float16`:            func(f *Flags) { f.Op, f.Type = "xor", "half" },
		`-o avg: not defined for exscan`:             func(f *Flags) { f.Op, f.Operation = "avg", "exscan" },
		`-b "0": want a size`:                        func(f *Flags) { f.MinBytes = "0" },
		`-b "1MK": want a size`:                      func(f *Flags) { f.MinBytes = "1MK" },
		`-e "99999999999G": want a size`:             func(f *Flags) { f.MaxBytes = "99999999999G" },
		`-e 4: less than the first size, 8`:          func(f *Flags) { f.MaxBytes = "4" },
		`-f 1: want at least 2`:                      func(f *Flags) { f.Factor = 1 },
		`--sizes "": want a size`:                    func(f *Flags) { f.Sizes = "8,,16" },
		`--sizes: cannot be combined`:                func(f *Flags) { f.Sizes, f.MinBytes = "8", "8" },
		`-n 0: want at least 1`:                      func(f *Flags) { f.Ranks = 0 },
		`-n 1: pingpong needs at least 2`:            func(f *Flags) { f.Ranks, f.Operation = 1, "pingpong" },
		`-n 1: get needs at least 2`:                 func(f *Flags) { f.Ranks, f.Operation = 1, "get" },
		`--root 2: want a rank from 0 to 1`:          func(f *Flags) { f.Root = 2 },
		`--memory "gpu": want heap or make`:          func(f *Flags) { f.Memory = "gpu" },
		`--iters -1`:                                 func(f *Flags) { f.Iterations = -1 },
		`--repetitions 0`:                            func(f *Flags) { f.Repetitions = 0 },
	} {
		_, err := quickFlags(edit).Config()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\n")
	}
}
