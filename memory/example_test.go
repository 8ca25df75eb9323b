package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/memory"
)

func ExampleMake() {
	err := comm.Run(context.Background(), 2, func(ctx context.Context, c *comm.Comm) error {
		// One allocation, cut up, is cheaper than one for each slice.
		all, err := memory.Make[float32](5)
		if err != nil {
			return err
		}
		defer memory.Free(all) //nolint:errcheck // It fails only for slices that Make did not return.
		weights, bias := all[:4], all[4:]

		weights[c.Rank()], bias[0] = 1, 0.5
		if err := collectives.AllReduce(ctx, c, all, all, collectives.Sum); err != nil {
			return err
		}
		fmt.Println("rank", c.Rank(), "has", weights, bias)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [1 1 0 0] [1]
	// rank 1 has [1 1 0 0] [1]
}
