// Package call is the fingerprint of a call: what ranks must agree on for its data to mean the same
// to all of them. It rides with the first bytes of every transfer.
package call

import (
	"fmt"
	"strings"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
)

// A Kind is a function of the API.
type Kind uint8

// The kinds.
const (
	Message Kind = iota
	Refused      // a collective that this rank's own arguments ruled out
	Split
	Dup
	Barrier
	Broadcast
	AllReduce
	AllGather
)

var kinds = [...]struct {
	name   string
	rooted bool
}{
	Message:   {name: "Send"},
	Refused:   {name: "a collective with bad arguments"},
	Split:     {name: "Split"},
	Dup:       {name: "Dup"},
	Barrier:   {name: "Barrier"},
	Broadcast: {name: "Broadcast", rooted: true},
	AllReduce: {name: "AllReduce"},
	AllGather: {name: "AllGather"},
}

func (k Kind) String() string {
	if int(k) >= len(kinds) {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return kinds[k].name
}

// Verb returns the name with which the function's errors start.
func (k Kind) Verb() string { return strings.ToLower(k.String()) }

// A Call is a fingerprint. It is exact, not a hash, so that an error can say what each rank called.
type Call struct {
	Word  uint64 // from the low end: 8 bits of kind, 4 of op, 20 of root, 32 of element type
	Count uint64 // of elements
}

// New returns the fingerprint of a call. What a kind of call does not have is zero.
func New(kind Kind, t elem.Type, count int, op reduce.Op, root int) Call {
	return Call{Word: uint64(kind) | uint64(op)<<8 | uint64(root)<<12 | uint64(t)<<32, Count: uint64(count)}
}

// Of returns the fingerprint of a call that has no arguments to agree on.
func Of(kind Kind) Call { return Call{Word: uint64(kind)} }

// Kind returns the function that was called.
func (c Call) Kind() Kind { return Kind(c.Word) }

// Type returns the element type.
func (c Call) Type() elem.Type { return elem.Type(c.Word >> 32) }

// String returns the likes of "AllReduce(1000 float32, Sum)".
func (c Call) String() string {
	if c.Kind() == Refused {
		return Refused.String()
	}
	var args []string
	if c.Type() != elem.None {
		args = append(args, fmt.Sprintf("%d %v", c.Count, c.Type()))
	}
	if op := reduce.Op(c.Word >> 8 & 0xf); op != 0 {
		args = append(args, op.String())
	}
	if int(c.Kind()) < len(kinds) && kinds[c.Kind()].rooted {
		args = append(args, fmt.Sprintf("root %d", uint32(c.Word)>>12))
	}
	return fmt.Sprintf("%v(%s)", c.Kind(), strings.Join(args, ", "))
}

// A Stamp is a collective call and its number among those on its communicator, counted from 1.
type Stamp struct {
	Seq  uint32
	Call Call
}
