package unwind

// DWARF operations (DWARF 5, section 2.5.1).
const (
	opDeref        = 0x06
	opConst1u      = 0x08 // then 1s, 2u, and so on
	opConst8s      = 0x0f
	opConstu       = 0x10
	opConsts       = 0x11
	opDup          = 0x12
	opDrop         = 0x13
	opOver         = 0x14
	opPick         = 0x15
	opSwap         = 0x16
	opRotate       = 0x17
	opAnd          = 0x1a
	opMinus        = 0x1c
	opTimes        = 0x1e
	opNegate       = 0x1f
	opNot          = 0x20
	opOr           = 0x21
	opPlus         = 0x22
	opPlusConstant = 0x23
	opShiftLeft    = 0x24
	opShiftRight   = 0x25
	opShiftSigned  = 0x26
	opXor          = 0x27
	opBranch       = 0x28
	opEqual        = 0x29
	opAtLeast      = 0x2a
	opGreater      = 0x2b
	opAtMost       = 0x2c
	opLess         = 0x2d
	opUnequal      = 0x2e
	opSkip         = 0x2f
	opLiteral0     = 0x30
	opBase0        = 0x70
	opBaseX        = 0x92
	opDerefSize    = 0x94
	opNop          = 0x96
)

const maxOperations = 128

// An evaluation is the stack machine that runs one expression.
type evaluation struct {
	reader
	stack [16]uint64
	depth int
}

func (e *evaluation) push(v uint64) {
	if e.depth == len(e.stack) {
		e.fail()
		return
	}
	e.stack[e.depth] = v
	e.depth++
}

func (e *evaluation) pick(below int) uint64 {
	if below >= e.depth {
		e.fail()
		return 0
	}
	return e.stack[e.depth-1-below]
}

func (e *evaluation) pop() uint64 {
	v := e.pick(0)
	e.depth = max(e.depth-1, 0)
	return v
}

func (e *evaluation) pushKnown(v uint64, known bool) {
	if e.push(v); !known {
		e.fail()
	}
}

// evaluate runs an expression on the current frame, with first on its stack.
func (w *Walker) evaluate(expression []byte, first uint64) (uint64, bool) {
	e := evaluation{reader: reader{data: expression}}
	e.push(first)
	for n := 0; e.more(); n++ {
		switch op := e.byte(); {
		case n == maxOperations:
			e.fail()
		case op >= opLiteral0 && op < opLiteral0+32:
			e.push(uint64(op - opLiteral0))
		case op >= opBase0 && op < opBase0+32 || op == opBaseX:
			reg := op - opBase0
			if op == opBaseX {
				reg = register(e.uleb())
			}
			v, known := w.register(reg)
			e.pushKnown(v+uint64(e.sleb()), known)
		case op == opDeref:
			e.pushKnown(w.load(e.pop()))
		case op == opDerefSize:
			v, known := w.load(e.pop())
			e.pushKnown(v&(1<<(8*uint(e.byte()))-1), known)
		case op >= opConst1u && op <= opConst8s && op&1 == 0:
			e.push(e.unsigned(1 << ((op - opConst1u) / 2)))
		case op >= opConst1u && op <= opConst8s:
			e.push(e.signed(1 << ((op - opConst1u) / 2)))
		default:
			e.operate(op)
		}
	}
	return e.pop(), !e.bad
}

func (e *evaluation) operate(op byte) {
	switch op {
	case opNop:
	case opConstu:
		e.push(e.uleb())
	case opConsts:
		e.push(uint64(e.sleb()))
	case opDup:
		e.push(e.pick(0))
	case opOver:
		e.push(e.pick(1))
	case opPick:
		e.push(e.pick(int(e.byte())))
	case opDrop:
		e.pop()
	case opSwap:
		b, a := e.pop(), e.pop()
		e.push(b)
		e.push(a)
	case opRotate:
		c, b, a := e.pop(), e.pop(), e.pop()
		e.push(c)
		e.push(a)
		e.push(b)
	case opNegate:
		e.push(-e.pop())
	case opNot:
		e.push(^e.pop())
	case opPlusConstant:
		e.push(e.pop() + e.uleb())
	case opSkip, opBranch:
		distance := int(int64(e.signed(2)))
		if (op == opSkip || e.pop() != 0) && !e.bad {
			if e.at += distance; e.at < 0 || e.at > len(e.data) {
				e.fail()
			}
		}
	default:
		b, a := e.pop(), e.pop()
		e.pushKnown(combine(op, a, b))
	}
}

func combine(op byte, a, b uint64) (v uint64, known bool) {
	holds := false
	switch op {
	case opAnd:
		return a & b, true
	case opOr:
		return a | b, true
	case opXor:
		return a ^ b, true
	case opPlus:
		return a + b, true
	case opMinus:
		return a - b, true
	case opTimes:
		return a * b, true
	case opShiftLeft:
		return a << b, true
	case opShiftRight:
		return a >> b, true
	case opShiftSigned:
		return uint64(int64(a) >> b), true
	case opEqual:
		holds = a == b
	case opUnequal:
		holds = a != b
	case opAtLeast:
		holds = int64(a) >= int64(b)
	case opGreater:
		holds = int64(a) > int64(b)
	case opAtMost:
		holds = int64(a) <= int64(b)
	case opLess:
		holds = int64(a) < int64(b)
	default:
		return 0, false
	}
	if holds {
		v = 1
	}
	return v, true
}
