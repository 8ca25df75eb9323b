// Barrier is the smallest job: its ranks join, meet once and leave. The comparison with MPI times
// it from launch to exit.
package main

import (
	"context"
	"errors"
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
	if err := errors.Join(collectives.Barrier(ctx, c), c.Close()); err != nil {
		log.Fatal(err)
	}
}
