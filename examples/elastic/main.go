package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/tutti-go/tutti/comm"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("elastic: ")
	steps := flag.Int("steps", 100_000, "number of updates")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if err := run(context.Background(), *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, steps int) error {
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("rank %d is process %d\n", c.Rank(), os.Getpid())
	_, err = train(ctx, c, steps, func(c *comm.Comm, m *model) {
		if c.Rank() == 0 && (m.step%max(steps/10, 1) == 0 || m.step == steps) {
			fmt.Printf("step %d/%d  ranks %d  test accuracy %.1f%%\n", m.step, steps, c.Size(), 100*m.accuracy())
		}
	})
	return err
}
