package reduce

import "strconv"

// An Op is a way to combine two numbers. The zero Op is not valid.
type Op uint8

// The operations. Integers wrap, and Min and Max compare as Go's min and max do.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	Avg // the sum, then one division by the number of ranks
	And
	Or
	Xor
)

var opNames = [...]string{
	Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max", Avg: "Avg", And: "And", Or: "Or", Xor: "Xor",
}

func (op Op) String() string {
	if !op.valid() {
		return "Op(" + strconv.Itoa(int(op)) + ")"
	}
	return opNames[op]
}

func (op Op) valid() bool    { return Sum <= op && op <= Xor }
func (op Op) bitwise() bool  { return And <= op && op <= Xor }
func (op Op) compares() bool { return op == Min || op == Max }
