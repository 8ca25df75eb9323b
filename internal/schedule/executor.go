package schedule

import (
	"cmp"
	"context"
	"math/bits"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/match"
)

// A Task is what the steps of one rank work on.
type Task struct {
	Shape
	Stamp    call.Stamp
	Buffers  [3][]byte // by Buffer
	ElemSize int
	Folder   Folder
}

// A Folder sets dst to a·b, element by element. dst may be a or b.
type Folder interface {
	Fold(dst, a, b []byte)
}

func (t *Task) bytes(r Range) []byte { return t.Buffers[r.Buffer][r.Lo*t.ElemSize : r.Hi*t.ElemSize] }

func (t *Task) fold(how Fold, dst, mine, theirs []byte) {
	switch {
	case how == MineFirst:
		t.Folder.Fold(dst, mine, theirs)
	case how == TheirsFirst:
		t.Folder.Fold(dst, theirs, mine)
	case !elem.Same(dst, theirs):
		copy(dst, theirs)
	}
}

const (
	// defaultChunk is the most that travels as one message: it is reduced while it is still in cache.
	defaultChunk = 512 << 10

	// depth is how many chunks of a step are under way at once.
	depth = 4
)

// Tuning overrides an executor's own choices, where it is not zero. All ranks must have the same.
type Tuning struct {
	Chunk     int    // bytes
	Algorithm string // for the collectives that have one of this name
}

// An Executor runs schedules on one channel, one at a time.
//
// After an error some of its requests may be pending. Breaking the channel, which the failure of a
// collective must do anyway, ends them.
type Executor struct {
	channel *match.Channel
	tuning  Tuning
	choices map[choice]*Algorithm
	steps   []Step
	sends   [depth]match.Request
	recvs   [depth]match.Request
	landing [depth][]byte // for chunks that cannot land in place
}

type choice struct {
	menu        *Algorithm
	size, class int
}

// NewExecutor returns an executor for a channel.
func NewExecutor(c *match.Channel, tuning Tuning) *Executor {
	tuning.Chunk = cmp.Or(tuning.Chunk, defaultChunk)
	return &Executor{channel: c, tuning: tuning, choices: make(map[choice]*Algorithm)}
}

// Chunk returns the most bytes that travel as one message.
func (x *Executor) Chunk() int { return x.tuning.Chunk }

// Run carries out a task by the best algorithm on the menu.
func (x *Executor) Run(ctx context.Context, menu Menu, t *Task) error {
	x.steps = x.choose(menu, t.Size, t.Count*t.ElemSize).Steps(x.steps[:0], t.Shape)
	for i := range x.steps {
		if err := x.Step(ctx, &x.steps[i], t); err != nil {
			return err
		}
	}
	return nil
}

// choose asks the model once for each power of two of bytes.
func (x *Executor) choose(menu Menu, size, bytes int) *Algorithm {
	key := choice{&menu[0], size, bits.Len(uint(bytes))}
	a := x.choices[key]
	if a == nil {
		a = Network.Choose(menu, size, 1<<key.class/2)
		for i := range menu {
			if menu[i].Name == x.tuning.Algorithm {
				a = &menu[i]
			}
		}
		x.choices[key] = a
	}
	return a
}

// Step takes one step.
func (x *Executor) Step(ctx context.Context, s *Step, t *Task) error {
	out, in, mine := t.bytes(s.Send), t.bytes(s.Recv), t.bytes(s.Mine)
	if s.To == None && s.From == None {
		t.fold(s.Fold, in, mine, out)
		return nil
	}
	size := max(x.tuning.Chunk/t.ElemSize, 1) * t.ElemSize
	sends, recvs := chunks(s.To, out, size), chunks(s.From, in, size)
	inPlace := s.Fold == Copy && !elem.Overlap(in, out)

	for done, started := 0, 0; done < max(sends, recvs); done++ {
		if err := ctx.Err(); err != nil { // a wait that ends at once does not look
			return err
		}
		for ; started < min(done+depth, max(sends, recvs)); started++ {
			slot := started % depth
			if started < sends {
				x.channel.SendPart(&x.sends[slot], chunk(out, started, size), s.To, t.Stamp)
			}
			if started < recvs {
				dst := chunk(in, started, size)
				if !inPlace {
					dst = Resize(&x.landing[slot], len(dst))
				}
				x.channel.RecvPart(&x.recvs[slot], dst, s.From, t.Stamp)
			}
		}
		// The send must be over before the fold, which may overwrite what it sends.
		slot := done % depth
		if done < sends {
			if err := x.sends[slot].Wait(ctx); err != nil {
				return err
			}
		}
		if done < recvs {
			if err := x.recvs[slot].Wait(ctx); err != nil {
				return err
			}
			if !inPlace {
				t.fold(s.Fold, chunk(in, done, size), chunk(mine, done, size), x.landing[slot])
			}
		}
	}
	return nil
}

// chunks returns the number of messages for b. An empty range is one message, which carries the stamp.
func chunks(peer int, b []byte, size int) int {
	switch {
	case peer == None:
		return 0
	case len(b) <= size:
		return 1
	}
	return (len(b) + size - 1) / size
}

func chunk(b []byte, i, size int) []byte { return b[min(i*size, len(b)):min((i+1)*size, len(b))] }

// Resize makes a scratch buffer n bytes long, with any contents, and returns it.
func Resize(b *[]byte, n int) []byte {
	if cap(*b) < n {
		*b = elem.Aligned(1<<bits.Len(uint(n-1)), 64)
	}
	*b = (*b)[:n]
	return *b
}
