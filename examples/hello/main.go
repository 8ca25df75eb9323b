// Hello is a whole Tutti program: every rank contributes a slice and receives the sum of all.
//
// Run it as four processes, or as a job of one:
//
//	commrun -n 4 ./examples/hello
//	go run ./examples/hello
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
)

func main() {
	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	grad := []float32{1, 2, float32(c.Rank())}
	if err := collectives.AllReduce(ctx, c, grad, grad, collectives.Sum); err != nil {
		log.Fatal(err) //nolint:gocritic // Exiting without Close tells the other ranks that this one failed.
	}
	fmt.Println(c.Rank(), grad)
}
