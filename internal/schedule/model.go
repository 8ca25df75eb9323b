package schedule

import "math"

// A Menu is the algorithms for one collective.
type Menu []Algorithm

// A Model prices steps, in seconds. It is fixed and never measured, so that every rank makes the same
// choice on every run.
type Model struct {
	Latency float64 // of a message
	Byte    float64 // to send one, while another is received
	Far     float64 // multiplies Byte between ranks that are not neighbours, whose paths share links
	Fold    float64 // to reduce or copy a byte
}

// Network is the model of a cluster's TCP, at 25 Gbit/s.
var Network = Model{Latency: 15e-6, Byte: 1 / 3e9, Far: 1.15, Fold: 1 / 10e9}

// Step returns the time that a rank spends in a step, once its peers are ready.
func (m Model) Step(step Step, s Shape, elemSize int) float64 {
	if step.To == None && step.From == None {
		return m.Fold * float64(step.Recv.Len()*elemSize)
	}
	seconds := max(m.transfer(step.To, step.Send, s, elemSize), m.transfer(step.From, step.Recv, s, elemSize))
	if step.Fold != Copy {
		seconds += m.Fold * float64(step.Recv.Len()*elemSize)
	}
	return seconds
}

func (m Model) transfer(peer int, r Range, s Shape, elemSize int) float64 {
	if peer == None {
		return 0
	}
	seconds := m.Byte * float64(r.Len()*elemSize)
	if peer != s.ahead(1) && peer != s.ahead(-1) {
		seconds *= m.Far
	}
	return m.Latency + seconds
}

// Cost estimates the time of an algorithm as that of its busiest rank, which in all of them is one of
// the first two or the last.
func (m Model) Cost(a *Algorithm, size, bytes int) float64 {
	var steps []Step
	worst := 0.0
	for _, rank := range [...]int{0, 1, size - 1} {
		s := Shape{Rank: rank, Size: size, Count: bytes}
		steps = a.Steps(steps[:0], s)
		seconds := 0.0
		for _, step := range steps {
			seconds += m.Step(step, s, 1)
		}
		worst = max(worst, seconds)
	}
	return worst
}

// Choose returns the cheapest algorithm that suits a number of ranks and of bytes.
func (m Model) Choose(menu Menu, size, bytes int, ordered bool) (best *Algorithm) {
	least := math.Inf(1)
	for i := range menu {
		if !menu[i].Suits(size, bytes, ordered) {
			continue
		}
		// A later algorithm must be clearly better, so that rounding never decides.
		if cost := m.Cost(&menu[i], size, bytes); cost < least*0.999 {
			best, least = &menu[i], cost
		}
	}
	return best
}
