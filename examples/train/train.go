package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/memory"
)

// train fits a model to examples, and tells progress the loss of every step.
func train(ctx context.Context, c *comm.Comm, cfg config, examples []example,
	progress func(step int, loss float32),
) (*model, timing, error) {
	m := newModel(len(examples[0].pixels), cfg.hidden, classes)
	if c.Rank() == 0 {
		m.randomize(rand.New(rand.NewPCG(1, 1)))
	}
	if err := collectives.Broadcast(ctx, c, m.params, 0); err != nil {
		return nil, timing{}, err
	}

	// Any slice would do, but ranks of one host read these from each other without a copy.
	// The loss rides behind the gradient, so that one call sums both.
	sums, err := memory.Make[float32](len(m.params) + 1)
	if err != nil {
		return nil, timing{}, err
	}
	defer memory.Free(sums) //nolint:errcheck // It fails only for slices that Make did not return.
	grad, loss := sums[:len(m.params)], &sums[len(m.params)]

	rng := rand.New(rand.NewPCG(2, 2)) // With one seed, all ranks draw the same batches.
	batch := make([]example, cfg.batch)
	start, communicating := time.Now(), time.Duration(0)
	for step := range cfg.steps {
		for i := range batch {
			batch[i] = examples[rng.IntN(len(examples))]
		}
		// Weighting by the whole batch makes the sum its mean, even when the shards are unequal.
		*loss = m.gradient(grad, shard(c, batch), 1/float32(len(batch)))

		before := time.Now()
		if err := collectives.AllReduce(ctx, c, sums, sums, collectives.Sum); err != nil {
			return nil, timing{}, err
		}
		communicating += time.Since(before)

		m.update(grad, cfg.rateAt(step))
		progress(step+1, *loss)
	}
	return m, timing{time.Since(start), communicating}, nil
}

// evaluate returns the fraction of examples that m labels correctly.
func evaluate(ctx context.Context, c *comm.Comm, m *model, examples []example) (float64, error) {
	correct := []int{m.countCorrect(shard(c, examples))}
	if err := collectives.AllReduce(ctx, c, correct, correct, collectives.Sum); err != nil {
		return 0, err
	}
	return float64(correct[0]) / float64(len(examples)), nil
}

// shard returns this rank's part of examples. Parts differ in length by at most one.
func shard(c *comm.Comm, examples []example) []example {
	n := len(examples)
	return examples[n*c.Rank()/c.Size() : n*(c.Rank()+1)/c.Size()]
}

// timing says where one rank's time went.
type timing struct{ total, communicating time.Duration }

// config holds the hyperparameters.
type config struct {
	steps  int
	batch  int // over all ranks
	hidden int
	rate   float64
}

var defaults = config{steps: 1500, batch: 128, hidden: 64, rate: 0.1}

// rateAt lowers the learning rate steadily, so that the last steps settle instead of wandering.
func (cfg config) rateAt(step int) float32 {
	return float32(cfg.rate * (1 - float64(step)/float64(cfg.steps)))
}
