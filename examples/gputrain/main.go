// Gputrain fits a small neural network to handwritten digits, with data parallelism on GPUs.
//
// Every rank holds the whole model in its GPU's memory, and a share of the images. In each step its
// kernels compute the gradient on that share, and AllReduce adds the shares up where they lie.
//
//	commrun -n 2 ./examples/gputrain
//
// All communication is in train.go. The model and its kernels know nothing of ranks.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("gputrain: ")

	steps := flag.Int("steps", 200, "number of updates")
	flag.Parse()
	if err := run(context.Background(), *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, steps int) error {
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	gpu, err := cuda.OpenFor(c)
	if err != nil {
		return err
	}
	accuracy, err := train(ctx, c, gpu, steps)
	if err == nil && c.Rank() == 0 {
		fmt.Printf("test accuracy %.1f%% after %d steps on %s; ranks: %d\n", 100*accuracy, steps, gpu, c.Size())
	}
	return err
}
