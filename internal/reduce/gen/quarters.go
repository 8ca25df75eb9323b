package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const quartersParameters = "(dst, src *byte, stride, n int)"

// quarters emits the copy that takes turns among four places. Memory, not the width of a vector, sets
// its speed, so both sets use the AVX2 one.
func (e *emitter) quarters() {
	e.Function("quartersAVX2")
	e.Attributes(attr.NOSPLIT)
	e.SignatureExpr("func" + quartersParameters)
	param := func(name string) reg.Register { return e.Load(e.Param(name), e.GP64()) }
	dst, src, stride, left := param("dst"), param("src"), param("stride"), param("n")

	e.Label("block")
	at := e.GP64()
	e.XORL(at.As32(), at.As32())
	for range 4 {
		var vectors [unroll]vector
		for i := range vectors {
			vectors[i] = e.YMM()
			e.VMOVUPS(operand.Mem{Base: src, Index: at, Scale: 1, Disp: i * ymm}, vectors[i])
		}
		for i, v := range vectors {
			e.VMOVNTPS(v, operand.Mem{Base: dst, Index: at, Scale: 1, Disp: i * ymm})
		}
		e.ADDQ(stride, at)
	}
	e.ADDQ(operand.U32(unroll*ymm), dst)
	e.ADDQ(operand.U32(unroll*ymm), src)
	e.SUBQ(operand.U32(unroll*ymm), left)
	e.JA(operand.LabelRef("block"))
	e.VZEROUPPER()
	e.RET()
}
