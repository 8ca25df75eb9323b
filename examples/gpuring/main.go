// Gpuring passes a token around a ring of kernels, which put, signal and wait by themselves.
//
// Each rank launches the kernel in ring.cu once, and Go then only waits for it to end.
//
//	commrun -n 4 ./examples/gpuring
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
	log.SetPrefix("gpuring: ")

	laps := flag.Uint64("laps", 10, "times that the token goes round")
	flag.Parse()
	if err := run(context.Background(), *laps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, laps uint64) error {
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	gpu, err := cuda.OpenFor(c)
	if err != nil {
		return err
	}
	hops, err := relay(ctx, c, gpu, laps)
	if err == nil && c.Rank() == 0 {
		fmt.Printf("the token made %d hops in %d laps of %d kernels\n", hops, laps, c.Size())
	}
	return err
}
