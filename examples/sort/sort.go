package main

import (
	"context"
	"slices"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
)

// samplesPerRank trades a longer exchange of samples for parts of more even length.
const samplesPerRank = 64

// sampleSort sorts the keys of all ranks, and returns this rank's part: rank 0 gets the lowest keys,
// rank 1 the next, and so on. It reorders keys.
//
// Equal keys end on one rank, so the parts are of similar length only if no key is very common.
func sampleSort(ctx context.Context, c *comm.Comm, keys []uint32) ([]uint32, error) {
	slices.Sort(keys)

	// All ranks see the same samples, and so choose the same splitters.
	samples := make([][]uint32, c.Size())
	if err := collectives.AllGatherV(ctx, c, samples, evenlySpaced(keys, samplesPerRank)); err != nil {
		return nil, err
	}
	splitters := evenlySpaced(merge(samples), c.Size()-1)

	// What lies below splitter i goes to rank i, and the rest to the last rank.
	outgoing, incoming := make([][]uint32, c.Size()), make([][]uint32, c.Size())
	for rank, splitter := range splitters {
		n, _ := slices.BinarySearch(keys, splitter)
		outgoing[rank], keys = keys[:n], keys[n:]
	}
	outgoing[c.Size()-1] = keys
	if err := collectives.AllToAllV(ctx, c, incoming, outgoing); err != nil {
		return nil, err
	}
	return merge(incoming), nil
}

// evenlySpaced returns the n keys that cut sorted into n+1 equal parts, or none if it is empty.
func evenlySpaced(sorted []uint32, n int) []uint32 {
	if len(sorted) == 0 {
		return nil
	}
	picks := make([]uint32, n)
	for i := range picks {
		picks[i] = sorted[(i+1)*len(sorted)/(n+1)]
	}
	return picks
}

// merge returns the keys of all the lists, in order.
func merge(lists [][]uint32) []uint32 {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return all
}
