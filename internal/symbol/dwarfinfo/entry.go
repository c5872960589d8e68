package dwarfinfo

import "encoding/binary"

// Tags (DWARF 5, section 7.5.3).
const (
	tagClass      = 0x02
	tagEnum       = 0x04
	tagStruct     = 0x13
	tagUnion      = 0x17
	tagInlined    = 0x1d
	tagSubprogram = 0x2e
	tagNamespace  = 0x39
)

// An attribute is the place in an entry of one of the few that we use.
type attribute uint8

const (
	attrUnused attribute = iota
	attrName
	attrLinkage
	attrOrigin // the abstract instance or the declaration
	attrDeclLine
	attrLow
	attrHigh
	attrRanges
	attrCallFile
	attrCallLine
	attrLines
	attrCompDir
	attrLanguage
	attrStrOffsetsBase
	attrAddrBase
	attrRnglistsBase
	attrCount
)

// attributes is keyed by the codes of DWARF 5, section 7.5.4, and two of MIPS and GNU.
var attributes = [...]attribute{
	0x03: attrName, 0x10: attrLines, 0x11: attrLow, 0x12: attrHigh, 0x13: attrLanguage, 0x1b: attrCompDir,
	0x31: attrOrigin, 0x3b: attrDeclLine, 0x47: attrOrigin, 0x55: attrRanges, 0x58: attrCallFile, 0x59: attrCallLine,
	0x6e: attrLinkage, 0x72: attrStrOffsetsBase, 0x73: attrAddrBase, 0x74: attrRnglistsBase,
	0x2007: attrLinkage, 0x2133: attrAddrBase,
}

// An entry is a debugging information entry, reduced to what we use.
type entry struct{ attrs [attrCount]value }

// An abbrev is the layout that a number of entries share.
type abbrev struct {
	tag         uint64
	fields      []field
	size        int // of all the fields, or variable
	hasChildren bool
	hasCode     bool
}

type field struct {
	constant  uint64 // of formImplicitConst
	form      form
	size      int8
	attribute attribute
}

// maxFields is several times what any compiler gives one entry.
const maxFields = 255

type abbrevKey struct {
	offset uint64
	encoding
}

type abbrevTable struct {
	dense  []*abbrev // codes 1, 2, 3 and so on, as most compilers number them
	sparse map[uint64]*abbrev
}

func (d *Data) abbrevTable(key abbrevKey) *abbrevTable {
	if t := d.abbrevs[key]; t != nil {
		return t
	}
	t := &abbrevTable{sparse: map[uint64]*abbrev{}}
	for c := d.abbrev.at(key.offset); d.step(); {
		code := c.uleb()
		if code == 0 {
			break
		}
		a := d.readAbbrev(&c, key.encoding)
		if code == uint64(len(t.dense))+1 {
			t.dense = append(t.dense, a)
		} else {
			t.sparse[code] = a
		}
	}
	if d.err == nil {
		d.abbrevs[key] = t
	}
	return t
}

// readAbbrev gives one object for equal layouts: the units of a binary repeat a few hundred.
func (d *Data) readAbbrev(c *cursor, e encoding) *abbrev {
	tag, children := c.uleb(), c.u8()
	a := abbrev{tag: tag, hasChildren: children != 0}
	fields := make([]field, 0, 32)
	key := append(binary.AppendUvarint(make([]byte, 0, 256), tag), children)
	for d.step() {
		code, f := c.uleb(), field{form: form(c.uleb())}
		if code == 0 && f.form == 0 {
			break
		}
		if len(fields) == maxFields {
			d.failf("%s: more than %d attributes at offset %#x", c.section.name, maxFields, c.offset())
			break
		}
		if code < uint64(len(attributes)) {
			f.attribute = attributes[code]
		}
		if f.form == formImplicitConst {
			if constant := c.sleb(); f.attribute != attrUnused {
				f.constant = uint64(constant)
			}
		}
		f.size = int8(e.sizeOf(f.form))
		if f.size == variable || a.size == variable {
			a.size = variable
		} else {
			a.size += int(f.size)
		}
		a.hasCode = a.hasCode || f.attribute == attrLow || f.attribute == attrRanges
		fields = append(fields, f)
		key = binary.AppendUvarint(append(key, byte(f.form), byte(f.form>>8), byte(f.size), byte(f.attribute)), f.constant)
	}
	shared := d.layouts[string(key)]
	if shared == nil {
		shared = new(a)
		shared.fields = append([]field(nil), fields...)
		d.layouts[string(key)] = shared
	}
	return shared
}

// next reads the code that starts an entry. It returns nil at the end of a
// list of children, and after an error.
func (u *unit) next(c *cursor) *abbrev {
	code := c.uleb()
	if code == 0 {
		return nil
	}
	if code <= uint64(len(u.abbrevs.dense)) {
		return u.abbrevs.dense[code-1]
	}
	a := u.abbrevs.sparse[code]
	if a == nil {
		u.data.failf("%s: unknown abbreviation %d at offset %#x", c.section.name, code, c.offset())
	}
	return a
}

func (u *unit) skipFields(c *cursor, a *abbrev) {
	if a.size != variable {
		c.skip(uint64(a.size))
		return
	}
	for i := range a.fields {
		if f := &a.fields[i]; f.size == variable {
			u.read(c, f.form)
		} else {
			c.skip(uint64(f.size))
		}
	}
}

func (u *unit) readFields(c *cursor, a *abbrev, e *entry) {
	*e = entry{}
	for i := range a.fields {
		switch f := &a.fields[i]; {
		case f.form == formImplicitConst:
			e.attrs[f.attribute] = value{f.form, f.constant}
		case f.size != variable:
			e.attrs[f.attribute] = value{f.form, c.uint(int(f.size))}
		default:
			e.attrs[f.attribute] = u.read(c, f.form)
		}
	}
}

// entryAt reads one entry. It returns nil if there is none at offset.
func (u *unit) entryAt(offset uint64, e *entry) *abbrev {
	c := u.data.info.at(offset)
	a := u.next(&c)
	if a != nil {
		u.readFields(&c, a, e)
	}
	return a
}

// walk calls visit for the entry at offset and all below it, in order. visit
// must read or skip the entry's fields. The depth of the first entry is 0.
func (u *unit) walk(offset uint64, visit func(c *cursor, a *abbrev, offset uint64, depth int)) {
	c := u.data.info.at(offset)
	for depth := 0; c.offset() < u.end && u.data.step(); {
		offset := c.offset()
		if a := u.next(&c); a == nil {
			depth--
		} else if visit(&c, a, offset, depth); a.hasChildren {
			depth++
		}
		if depth <= 0 {
			return
		}
	}
}
