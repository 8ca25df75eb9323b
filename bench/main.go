package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

type options struct {
	cases, sizes, peers string
	rounds              int
	timeout             time.Duration
	verbose             bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")

	if len(os.Args) > 1 && os.Args[1] == "gpu" {
		if err := compareOnGPU(os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if len(os.Args) > 1 && os.Args[1] == "ucx" {
		if err := compareWithUCX(os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	var o options
	flag.StringVar(&o.cases, "cases", "all", "`list` of cases, from "+strings.Join(caseNames(), ", "))
	flag.StringVar(&o.sizes, "sizes", targetSizes, "`list` of sizes in bytes")
	flag.StringVar(&o.peers, "peers", "", "`directory` where the MPIs are, or get installed (default: in the user's cache)")
	flag.IntVar(&o.rounds, "rounds", 7, "turns that each contender gets at each size")
	flag.DurationVar(&o.timeout, "timeout", 2*time.Minute, "time after which one job counts as hung")
	flag.BoolVar(&o.verbose, "v", false, "print the command line of each job")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	selected, err := selectCases(o.cases)
	if err != nil {
		return err
	}
	r, err := newRunner(o)
	if err != nil {
		return err
	}
	if r.workspace.bin, err = os.MkdirTemp("", "tutti-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.workspace.bin)
	versions, err := r.workspace.prepare(ctx, selected)
	if err != nil {
		return err
	}

	machine := fmt.Sprintf("%s, %d cores; rounds: %d", processorName(), len(r.cores), r.rounds)
	fmt.Println(strings.Join(append([]string{machine}, versions...), "; "))
	fmt.Println("A ratio is the fastest peer's time over Tutti's, taken in each round: their median, then their range.")
	if o.sizes != targetSizes {
		fmt.Printf("The targets are set for the sizes %s, so these verdicts are only a guide.\n", targetSizes)
	}
	var summary strings.Builder
	failed := false
	for _, c := range selected {
		t, err := r.compare(ctx, c)
		if err := errors.Join(context.Cause(ctx), err); err != nil {
			return err
		}
		fmt.Printf("\n%s", t)
		fmt.Fprintf(&summary, "%-18s %s\n", c.name, t.verdict())
		failed = failed || anyFailed(t.columns)
	}
	if len(selected) > 1 {
		fmt.Printf("\n%s", &summary)
	}
	if failed {
		return errors.New("a contender failed")
	}
	return nil
}

func newRunner(o options) (r *runner, err error) {
	if o.rounds < 1 || o.timeout <= 0 {
		return nil, errors.New("--rounds and --timeout must be positive")
	}
	r = &runner{workspace: new(workspace), rounds: o.rounds, timeout: o.timeout, verbose: o.verbose}
	if r.sizes, err = parseSizes(o.sizes); err != nil {
		return nil, err
	}
	if r.cores, err = usableCores(); err != nil {
		return nil, err
	}
	if o.peers == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w: choose a directory with --peers", err)
		}
		o.peers = filepath.Join(cache, "tutti", "peers")
	}
	if r.workspace.peers, err = filepath.Abs(o.peers); err != nil {
		return nil, err
	}
	return r, nil
}
