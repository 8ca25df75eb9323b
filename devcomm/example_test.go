package devcomm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/memory"
)

// A buffer need not be one run: this sums the first column of a matrix, in place.
func ExampleAllReduce() {
	err := comm.Run(context.Background(), 2, func(ctx context.Context, c *comm.Comm) error {
		d, err := devcomm.New(ctx, c, devcomm.Requirements{})
		if err != nil {
			return err
		}
		defer d.Close()

		matrix := []int{
			1, c.Rank(),
			2, c.Rank(),
		}
		column := memory.Of(matrix).Strided(2, 1, 2)
		if err := devcomm.AllReduce(ctx, d, column, column, collectives.Sum); err != nil {
			return err
		}
		fmt.Println("rank", c.Rank(), "has", matrix)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [2 0 4 0]
	// rank 1 has [2 1 4 1]
}

// The ranks of a local team store straight into the window of its first, and need no connection.
func ExampleComm_Local() {
	err := comm.Run(context.Background(), 3, func(ctx context.Context, c *comm.Comm) error {
		d, err := devcomm.New(ctx, c, devcomm.Requirements{LocalBarriers: 1})
		if err != nil {
			return err
		}
		defer d.Close()
		team := d.Local()
		w, err := devcomm.NewWindow[int](ctx, d, team.Size())
		if err != nil {
			return err
		}

		first, err := w.Peer(team.Peer(0))
		if err != nil {
			return err
		}
		first.Host()[team.Rank()] = 10 + c.Rank()
		if err := team.Barrier(ctx, d.Context(0), 0); err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(w.Local().Host())
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [10 11 12]
}
