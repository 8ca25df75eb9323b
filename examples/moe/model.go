package main

import (
	"math"
	"math/rand/v2"
)

// A token is a vector of activations.
type token [64]float32

// randomTokens returns n tokens that depend only on the arguments.
func randomTokens(seed, n int) []token {
	rng, tokens := rand.New(rand.NewPCG(1, uint64(seed))), make([]token, n)
	for i := range tokens {
		for j := range tokens[i] {
			tokens[i][j] = rng.Float32()
		}
	}
	return tokens
}

// route stands in for a trained router. It returns one or two of n experts, in ascending order, and
// never one whose number leaves 2 when divided by 3.
func route(t *token, n int) []int {
	pick := func(v float32) int {
		e := int(math.Abs(float64(v))*1e4) % n
		return e - e%3/2
	}
	a, b := pick(t[0]), pick(t[1])
	if a == b {
		return []int{a}
	}
	return []int{min(a, b), max(a, b)}
}

// apply stands in for an expert's network, and works in place.
func apply(expert int, t *token) {
	for i, v := range t {
		t[i] = float32(math.Tanh(float64(v) * float64(1+(expert+i)%7) / 4))
	}
}

// add adds an expert's answer to a sum.
func (t *token) add(answer *token) {
	for i, v := range answer {
		t[i] += v
	}
}
