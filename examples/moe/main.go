// Moe passes tokens through a mixture-of-experts layer whose experts are spread over the ranks.
//
//	commrun -n 4 ./examples/moe --tokens 1024 --experts 4
//
// The layer is in layer.go. It shows scatter-gather puts: dispatch and combine each take one PutSGL for
// each peer, however the tokens are routed, and an expert that gets none is an empty segment.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("moe: ")

	tokens := flag.Int("tokens", 1024, "tokens on each rank")
	experts := flag.Int("experts", 4, "experts on each rank")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	case *tokens < 0 || *experts < 1:
		log.Fatal("--experts must be positive, and --tokens not negative")
	}
	if err := run(context.Background(), *tokens, *experts); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, tokens, experts int) error {
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	l, err := newLayer(ctx, c, experts, tokens)
	if err != nil {
		return err
	}
	if _, err := l.forward(ctx, randomTokens(c.Rank(), tokens)); err != nil {
		return err
	}
	loads, err := collectives.AllGatherValue(ctx, c, l.load())
	if err != nil || c.Rank() != 0 {
		return err
	}
	for rank, load := range loads {
		fmt.Printf("the experts of rank %d got %v tokens\n", rank, load)
	}
	return nil
}
