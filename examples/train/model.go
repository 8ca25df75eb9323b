package main

import (
	"math"
	"math/rand/v2"
	"slices"
)

const momentum = 0.9

// A model is a stack of dense layers with ReLU between them and softmax after the last.
// Its parameters lie in one slice, layer after layer, and a gradient has the same layout.
type model struct {
	params   []float32
	velocity []float32
	layers   []layer
}

// A layer owns params[start:end]: a row of out weights for each input, then a row of biases.
type layer struct {
	in, out    int
	start, end int
	x, y, dy   []float32 // input, output and the loss's gradient by the output; a row for each example
}

// newModel returns a model with the given widths, from input to output, and all parameters zero.
func newModel(widths ...int) *model {
	var layers []layer
	size := 0
	for i, out := range widths[1:] {
		l := layer{in: widths[i], out: out, start: size}
		size += (l.in + 1) * l.out
		l.end = size
		layers = append(layers, l)
	}
	return &model{params: make([]float32, size), velocity: make([]float32, size), layers: layers}
}

// randomize draws weights at the scale that keeps the variance steady from layer to layer.
func (m *model) randomize(rng *rand.Rand) {
	for _, l := range m.layers {
		for i := l.start; i < l.end-l.out; i++ {
			m.params[i] = float32(rng.NormFloat64() * math.Sqrt(2/float64(l.in)))
		}
	}
}

// gradient returns weight times the summed cross-entropy of batch, and stores its gradient in grad.
// It works from the last layer to the first, and passes each layer's part of grad to ready once it has
// finished with it.
func (m *model) gradient(grad []float32, batch []example, weight float32, ready func([]float32)) (loss float32) {
	last := m.forward(batch)
	for n, e := range batch {
		dy := row(last.dy, n, last.out)
		loss += weight * crossEntropy(dy, row(last.y, n, last.out), e.label)
		for j := range dy {
			dy[j] *= weight
		}
	}
	for i, l := range slices.Backward(m.layers) {
		l.paramGradient(grad[l.start:l.end])
		ready(grad[l.start:l.end])
		if i > 0 {
			l.inputGradient(m.layers[i-1].dy, m.params[l.start:l.end])
		}
	}
	return loss
}

// update takes one step of gradient descent with momentum.
func (m *model) update(grad []float32, rate float32) {
	for i, g := range grad {
		m.velocity[i] = momentum*m.velocity[i] + g
		m.params[i] -= rate * m.velocity[i]
	}
}

// countCorrect returns the number of examples whose label gets the highest score.
func (m *model) countCorrect(examples []example) (correct int) {
	for batch := range slices.Chunk(examples, 256) {
		last := m.forward(batch)
		for n, e := range batch {
			if scores := row(last.y, n, last.out); slices.Index(scores, slices.Max(scores)) == e.label {
				correct++
			}
		}
	}
	return correct
}

// forward runs batch through all layers and returns the last, whose outputs are the scores.
func (m *model) forward(batch []example) *layer {
	x := m.layers[0].x[:0]
	for _, e := range batch {
		for _, p := range e.pixels {
			x = append(x, float32(p)*(1.0/255))
		}
	}
	for i := range m.layers {
		l := &m.layers[i]
		l.forward(x, m.params[l.start:l.end])
		x = l.y
	}
	return &m.layers[len(m.layers)-1]
}

// forward applies ReLU to x, by skipping what is not positive, and then the weights.
// Skipping also halves the work of the first layer, since half of all pixels are blank.
func (l *layer) forward(x, params []float32) {
	l.x, l.y = x, l.y[:0]
	for n := range len(x) / l.in {
		l.y = append(l.y, row(params, l.in, l.out)...)
		y := row(l.y, n, l.out)
		for i, v := range row(x, n, l.in) {
			if v > 0 {
				addScaled(y, row(params, i, l.out), v)
			}
		}
	}
	l.dy = slices.Grow(l.dy[:0], len(l.y))[:len(l.y)]
}

// paramGradient stores the loss's gradient by the layer's parameters in grad.
func (l *layer) paramGradient(grad []float32) {
	clear(grad)
	for n := range len(l.x) / l.in {
		dy := row(l.dy, n, l.out)
		addScaled(row(grad, l.in, l.out), dy, 1)
		for i, v := range row(l.x, n, l.in) {
			if v > 0 {
				addScaled(row(grad, i, l.out), dy, v)
			}
		}
	}
}

// inputGradient stores the loss's gradient by the layer's input in dx.
func (l *layer) inputGradient(dx, params []float32) {
	clear(dx)
	for k, v := range l.x {
		if v > 0 {
			dx[k] = dot(row(params, k%l.in, l.out), row(l.dy, k/l.in, l.out))
		}
	}
}

// crossEntropy returns -log softmax(scores)[label], and stores its gradient by the scores in grad.
func crossEntropy(grad, scores []float32, label int) float32 {
	top := slices.Max(scores) // Subtracting it keeps Exp from overflowing.
	var sum float32
	for j, s := range scores {
		grad[j] = float32(math.Exp(float64(s - top)))
		sum += grad[j]
	}
	for j := range grad {
		grad[j] /= sum
	}
	grad[label]--
	return float32(math.Log(float64(sum))) + top - scores[label]
}

func row(matrix []float32, i, width int) []float32 {
	return matrix[i*width:][:width]
}

func addScaled(dst, src []float32, scale float32) {
	for i, v := range src[:len(dst)] {
		dst[i] += scale * v
	}
}

func dot(a, b []float32) (sum float32) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
