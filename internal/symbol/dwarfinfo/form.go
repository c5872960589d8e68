package dwarfinfo

// A form is how an attribute is encoded (DWARF 5, section 7.5.6).
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
)

// An encoding is what the sizes of forms depend on.
type encoding struct{ version, addressSize, offsetSize int }

// A value is an attribute not yet interpreted. A zero form means that it is absent.
type value struct {
	form form
	n    uint64 // for a string in place, its offset
}

const variable = -1

// sizeOf returns the bytes that a form takes, or variable.
func (e encoding) sizeOf(f form) int {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formAddr:
		return e.addressSize
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return e.offsetSize
	case formRefAddr:
		if e.version == 2 {
			return e.addressSize
		}
		return e.offsetSize
	}
	return variable
}

func (e encoding) read(c *cursor, f form) value {
	if f == formIndirect {
		f = form(c.uleb())
	}
	v := value{form: f}
	if size := e.sizeOf(f); size != variable {
		v.n = c.uint(size)
		return v
	}
	switch f {
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = c.uleb()
	case formSdata:
		v.n = uint64(c.sleb())
	case formString:
		v.n = c.offset()
		c.cstring()
	case formBlock, formExprloc:
		c.skip(c.uleb())
	case formBlock1:
		c.skip(c.uint(1))
	case formBlock2:
		c.skip(c.uint(2))
	case formBlock4:
		c.skip(c.uint(4))
	case formData16:
		c.skip(16)
	default:
		c.section.data.failf("%s: unknown form %#x at offset %#x", c.section.name, f, c.offset())
	}
	return v
}

// text returns a string that was read from the section home, or "".
func (u *unit) text(v value, home *section) string {
	d := u.data
	switch v.form {
	case formString:
	case formStrp:
		home = &d.str
	case formLineStrp:
		home = &d.lineStr
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4:
		home, v.n = &d.str, u.indexed(&d.strOffsets, attrStrOffsetsBase, v.n, u.offsetSize)
	case formStrpSup, formGNUStrpAlt:
		if d.alt == nil {
			return ""
		}
		home = &d.alt.str
	default:
		return ""
	}
	c := home.at(v.n)
	return string(c.cstring())
}

// indexed reads an element of the table that an attribute of the unit points to.
func (u *unit) indexed(s *section, base attribute, index uint64, size int) uint64 {
	c := s.at(u.root.attrs[base].n + index*uint64(size))
	return c.uint(size)
}

func (u *unit) indexedAddress(index uint64) uint64 {
	return u.indexed(&u.data.addr, attrAddrBase, index, u.addressSize)
}

func (u *unit) address(v value) (addr uint64, ok bool) {
	switch v.form {
	case formAddr:
		return v.n, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		return u.indexedAddress(v.n), true
	}
	return 0, false
}

// follow returns the unit and the offset of the entry that v refers to, or nil.
func (u *unit) follow(v value) (*unit, uint64) {
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return u, u.offset + v.n
	case formRefAddr:
		if v.n >= u.offset && v.n < u.end {
			return u, v.n
		}
		return u.data.unitAround(v.n), v.n
	case formRefSup4, formRefSup8, formGNURefAlt:
		if alt := u.data.alt; alt != nil {
			return alt.unitAround(v.n), v.n
		}
	}
	return nil, 0
}
