package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
)

// exitOutOfOrder has rank 0 close and exit with status 3. If early, it closes before the job's work, which
// the others do without it, and exits last. Otherwise it does its part, and exits first.
func exitOutOfOrder(ctx context.Context, c *comm.Comm, early bool, file string) {
	culprit := c.Rank() == 0
	if !culprit || !early {
		if collectives.Barrier(ctx, c) != nil {
			must(c.Shrink(ctx)).Close()
		}
		fmt.Println(os.Getpid())
	}
	c.Close()
	if culprit == early {
		await(file)
	}
	if culprit {
		os.Exit(3)
	}
}
