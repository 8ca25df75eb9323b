package main

import (
	"math/rand/v2"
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
	m.gradient(grad, batch, 0.5)

	const h = 1e-3
	for i, p := range m.params {
		m.params[i] = p + h
		above := m.gradient(scratch, batch, 0.5)
		m.params[i] = p - h
		below := m.gradient(scratch, batch, 0.5)
		m.params[i] = p
		assert.InDelta(t, (above-below)/(2*h), grad[i], 1e-3, "parameter %d", i)
	}
}
