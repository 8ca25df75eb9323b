package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/bench"
	"github.com/tutti-go/tutti/internal/cores"
	"github.com/tutti-go/tutti/internal/launch"
)

// A benchJob is what "commrun bench" tells its ranks, which are this same program.
type benchJob struct {
	Flags bench.Flags
	JSON  bool
}

func benchCommand() *cli.Command {
	job := benchJob{Flags: bench.Flags{Ranks: max(2, cores.Usable())}}
	return &cli.Command{
		Name:      "bench",
		Usage:     "measure a collective and check its results",
		UsageText: "commrun bench [flags]",
		Description: "The flags and columns are those of nccl-tests, except that -n is the number of ranks.\n" +
			"A size is that of the larger buffer, in bytes or with K, M or G.",
		Flags:           benchFlags(&job),
		HideHelpCommand: true,
		OnUsageError:    func(_ *cli.Context, err error, _ bool) error { return benchUsageError(err) },
		Action: func(c *cli.Context) error {
			if c.IsSet("as-rank") {
				return runBenchRank(c.Context, c.String("as-rank"))
			}
			if c.Args().Present() {
				return benchUsageError(fmt.Errorf("unexpected argument %q", c.Args().First()))
			}
			if outer := c.Lineage()[1].LocalFlagNames(); len(outer) > 0 {
				return benchUsageError(fmt.Errorf("flag -%s comes before bench, whose flags go after it", outer[0]))
			}
			if c.IsSet("w") && job.Flags.Warmup < 0 {
				return benchUsageError(fmt.Errorf("-w %d: want 0 or more", job.Flags.Warmup))
			}
			return launchBench(c.Context, job)
		},
	}
}

func benchFlags(job *benchJob) []cli.Flag {
	f := &job.Flags
	return []cli.Flag{
		&cli.GenericFlag{
			Name: "n", Aliases: []string{"np"}, Value: (*rankCount)(&f.Ranks),
			Usage: "run `N` ranks", DefaultText: "one for each usable core, and at least 2",
		},
		&cli.StringFlag{
			Name: "collective", Destination: &f.Operation, Value: "allreduce",
			Usage: "measure `NAME`: " + strings.Join(bench.Operations(), ", "),
		},
		&cli.StringFlag{
			Name: "b", Aliases: []string{"minbytes"}, Destination: &f.MinBytes,
			Usage: "start at `SIZE`", DefaultText: "8",
		},
		&cli.StringFlag{
			Name: "e", Aliases: []string{"maxbytes"}, Destination: &f.MaxBytes,
			Usage: "go no further than `SIZE`", DefaultText: "64M",
		},
		&cli.IntFlag{
			Name: "f", Aliases: []string{"stepfactor"}, Destination: &f.Factor, Value: 2,
			Usage: "multiply the size by `N` at each step",
		},
		&cli.StringFlag{
			Name: "sizes", Destination: &f.Sizes,
			Usage: "measure a `LIST` of sizes, such as 8,1K,16M, instead of a range",
		},
		&cli.StringFlag{
			Name: "d", Aliases: []string{"datatype"}, Destination: &f.Type, Value: "float32",
			Usage: "use elements of `TYPE`: a Go integer or float type, half, bfloat16, float or double",
		},
		&cli.StringFlag{
			Name: "o", Aliases: []string{"op"}, Destination: &f.Op, Value: "sum",
			Usage: "reduce with `OP`: sum, prod, min, max, avg, and, or, xor",
		},
		&cli.IntFlag{
			Name: "r", Aliases: []string{"root"}, Destination: &f.Root,
			Usage: "use `RANK` as the root",
		},
		&cli.StringFlag{
			Name: "memory", Destination: &f.Memory, Value: "heap",
			Usage: "use buffers of `KIND`: heap for ordinary slices, make for those of memory.Make",
		},
		&cli.BoolFlag{
			Name: "in-place", Destination: &f.InPlace, Value: true,
			Usage: "also measure in place; --in-place=false halves the run",
		},
		&cli.IntFlag{
			Name: "w", Aliases: []string{"warmup_iters"}, Destination: &f.Warmup, Value: -1,
			Usage: "warm up with `N` calls", DefaultText: "as many as --iters",
		},
		&cli.IntFlag{
			Name: "iters", Destination: &f.Iterations,
			Usage: "average over `N` calls", DefaultText: "from 1000 down to 2, by size",
		},
		&cli.IntFlag{
			Name: "repetitions", Destination: &f.Repetitions, Value: 5,
			Usage: "report the median of `N` such averages",
		},
		&cli.BoolFlag{
			Name: "json", Destination: &job.JSON, DisableDefaultText: true,
			Usage: "print JSON instead of the table",
		},
		&cli.StringFlag{Name: "as-rank", Hidden: true},
	}
}

func benchUsageError(err error) error {
	return cli.Exit("bench: "+err.Error(), launch.StatusUsage)
}

// launchBench checks the flags first, so that a bad one is reported once and not by every rank.
func launchBench(ctx context.Context, job benchJob) error {
	if _, err := job.Flags.Config(); err != nil {
		return benchUsageError(err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	return launch.Run(ctx, launch.Job{
		Program: self, Args: []string{"bench", "--as-rank", string(encoded)}, Ranks: job.Flags.Ranks,
		Stdout: os.Stdout, Stderr: os.Stderr,
	})
}

func runBenchRank(ctx context.Context, encoded string) error {
	var job benchJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return benchUsageError(fmt.Errorf("--as-rank: %w", err))
	}
	cfg, err := job.Flags.Config()
	if err != nil {
		return benchUsageError(err)
	}
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	return bench.Run(ctx, c, cfg, bench.Printer{Out: os.Stdout, JSON: job.JSON})
}
