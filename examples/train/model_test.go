package main

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	m := newModel(4, 6, 5, 3)
	rng := rand.New(rand.NewPCG(3, 3))
	for i := range m.params {
		m.params[i] = float32(rng.NormFloat64() / 2)
	}
	batch := []example{{[]byte{255, 0, 90, 17}, 2}, {[]byte{0, 200, 130, 255}, 0}}
	grad, scratch := make([]float32, len(m.params)), make([]float32, len(m.params))
	ignore := func([]float32) {}
	m.gradient(grad, batch, 0.5, ignore)

	const h = 1e-3
	for i, p := range m.params {
		m.params[i] = p + h
		above := m.gradient(scratch, batch, 0.5, ignore)
		m.params[i] = p - h
		below := m.gradient(scratch, batch, 0.5, ignore)
		m.params[i] = p
		assert.InDelta(t, (above-below)/(2*h), grad[i], 1e-3, "parameter %d", i)
	}
}

func TestGradientLeavesABucketAloneOnceItIsReady(t *testing.T) {
	m := newModel(4, 6, 5, 3)
	m.randomize(rand.New(rand.NewPCG(3, 3)))
	batch := []example{{[]byte{255, 0, 90, 17}, 2}}
	grad := make([]float32, len(m.params))
	var copies []float32
	m.gradient(grad, batch, 1, func(bucket []float32) { copies = slices.Concat(bucket, copies) })
	assert.Equal(t, grad, copies)
}
