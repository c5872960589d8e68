package unwind

// A method is a way to get one of the caller's registers.
type method uint8

const (
	unchanged    method = iota
	undefined           // it is lost
	atOffset            // it is saved at CFA + offset
	isOffset            // it is CFA + offset
	inRegister          // it is in register from
	atExpression        // it is saved where the expression says
	isExpression        // it is what the expression says
)

// A place says where the caller's value of register reg is. As a rule's cfa it
// is the expression if there is one, and else register from + offset.
type place struct {
	reg, from  uint8
	how        method
	offset     int64
	expression []byte
}

// A rule leads from the registers at one address to the caller's.
type rule struct {
	// cfa is the canonical frame address: the stack pointer before the call.
	cfa   place
	saved []place
	link  uint8 // the register that then holds the return address
	// signal is set if the caller was interrupted, so that its address is exact.
	signal    bool
	outermost bool
}

// place returns where the caller's reg is, or nil if it is unchanged.
func (r *rule) place(reg uint8) *place {
	for i := range r.saved {
		if r.saved[i].reg == reg {
			return &r.saved[i]
		}
	}
	return nil
}

// Call frame instructions (DWARF 5, section 6.4.2). The first three keep an operand in their low bits.
const (
	cfaAdvance = 0x40
	cfaOffset  = 0x80
	cfaRestore = 0xc0

	cfaNop              = 0x00
	cfaSetLocation      = 0x01
	cfaAdvance1         = 0x02
	cfaAdvance2         = 0x03
	cfaAdvance4         = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRemember         = 0x0a
	cfaRecall           = 0x0b
	cfaDefine           = 0x0c
	cfaDefineRegister   = 0x0d
	cfaDefineOffset     = 0x0e
	cfaDefineExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetSigned     = 0x11
	cfaDefineSigned     = 0x12
	cfaDefineOffsetSign = 0x13
	cfaValueOffset      = 0x14
	cfaValueOffsetSign  = 0x15
	cfaValueExpression  = 0x16
	cfaToggleSigningPC  = 0x2c // arm64
	cfaToggleSigning    = 0x2d // arm64
	cfaArgumentsSize    = 0x2e // GNU
	cfaOffsetNegative   = 0x2f // GNU
)

const maxRemembered = 32

// A row is the state of a program. The last of regs takes all that is said of
// registers that no walk needs, such as the vector ones.
type row struct {
	cfa  place
	regs [maxRegs + 1]place
}

// A program runs the instructions of one function as far as target.
type program struct {
	*cie
	base, location, target uint64

	row
	initial    row
	remembered []row
}

// run leaves r where it stopped, and reports whether all before that was intact.
func (p *program) run(r *reader) bool {
	p.cfa.from = maxRegs
	common := p.program
	for common.more() {
		p.execute(&common)
	}
	for p.initial = p.row; r.more() && p.location <= p.target; {
		p.execute(r)
	}
	return !common.bad && !r.bad
}

func (p *program) rule() *rule {
	r := &rule{cfa: p.cfa, link: uint8(p.link), signal: p.signal, outermost: p.regs[p.link].how == undefined}
	for reg, where := range p.regs[:maxRegs] {
		if where.reg = uint8(reg); where.how != unchanged {
			r.saved = append(r.saved, where)
		}
	}
	// No frame ends below its return address. The rules of glibc's lazy resolver
	// for arm64 say so, as they leave out what the PLT has pushed.
	if link := p.regs[p.link]; link.how == atOffset && link.offset >= 0 && !r.signal && r.cfa.expression == nil {
		r.cfa.offset += link.offset + 8
		for i := range r.saved {
			r.saved[i].offset -= link.offset + 8
		}
	}
	return r
}

func register(number uint64) uint8 { return uint8(min(number, maxRegs)) }

func (p *program) execute(r *reader) {
	op := r.byte()
	switch operand := uint64(op & 0x3f); op &^ 0x3f {
	case cfaAdvance:
		p.location += operand * p.codeAlign
		return
	case cfaOffset:
		p.regs[register(operand)] = place{how: atOffset, offset: int64(r.uleb()) * p.dataAlign}
		return
	case cfaRestore:
		p.regs[register(operand)] = p.initial.regs[register(operand)]
		return
	}
	switch op {
	case cfaNop, cfaToggleSigning, cfaToggleSigningPC: // a walk strips any signature that it finds
	case cfaArgumentsSize:
		r.uleb()
	case cfaSetLocation:
		p.location = r.pointer(p.encoding, p.base)
	case cfaAdvance1, cfaAdvance2, cfaAdvance4:
		p.location += r.unsigned(1<<(op-cfaAdvance1)) * p.codeAlign
	case cfaRemember:
		if p.remembered = append(p.remembered, p.row); len(p.remembered) > maxRemembered {
			r.fail()
		}
	case cfaRecall:
		if last := len(p.remembered) - 1; last >= 0 {
			p.row, p.remembered = p.remembered[last], p.remembered[:last]
		} else {
			r.fail()
		}
	case cfaDefine:
		p.cfa = place{from: register(r.uleb()), offset: int64(r.uleb())}
	case cfaDefineSigned:
		p.cfa = place{from: register(r.uleb()), offset: r.sleb() * p.dataAlign}
	case cfaDefineRegister:
		p.cfa.from, p.cfa.expression = register(r.uleb()), nil
	case cfaDefineOffset:
		p.cfa.offset = int64(r.uleb())
	case cfaDefineOffsetSign:
		p.cfa.offset = r.sleb() * p.dataAlign
	case cfaDefineExpression:
		p.cfa.expression = r.block()
	default:
		reg := register(r.uleb())
		p.regs[reg] = p.describe(op, reg, r)
	}
}

// describe decodes the rest of an instruction that is about one register.
func (p *program) describe(op byte, reg uint8, r *reader) place {
	switch op {
	case cfaOffsetExtended:
		return place{how: atOffset, offset: int64(r.uleb()) * p.dataAlign}
	case cfaOffsetNegative:
		return place{how: atOffset, offset: -int64(r.uleb()) * p.dataAlign}
	case cfaOffsetSigned:
		return place{how: atOffset, offset: r.sleb() * p.dataAlign}
	case cfaValueOffset:
		return place{how: isOffset, offset: int64(r.uleb()) * p.dataAlign}
	case cfaValueOffsetSign:
		return place{how: isOffset, offset: r.sleb() * p.dataAlign}
	case cfaRestoreExtended:
		return p.initial.regs[reg]
	case cfaUndefined:
		return place{how: undefined}
	case cfaSameValue:
	case cfaRegister:
		return place{how: inRegister, from: register(r.uleb())}
	case cfaExpression:
		return place{how: atExpression, expression: r.block()}
	case cfaValueExpression:
		return place{how: isExpression, expression: r.block()}
	default:
		r.fail()
	}
	return place{}
}
