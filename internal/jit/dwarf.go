package jit

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
)

// What an image needs of DWARF 4.
const (
	dwarfVersion                                = uint16(4)
	formAddress, formData8, formString, formPtr = 0x01, 0x07, 0x08, 0x17
	lineCopy, lineAdvancePC, lineAdvance        = 1, 2, 3
	lineSetFile                                 = 4
	lineEndSequence, lineSetAddress             = 1, 2 // extended
)

func withLength(b []byte) []byte { return append(le.AppendUint32(nil, uint32(len(b))), b...) }

// compileUnit returns one unit that spans the code and points at the line table.
func (img *Image) compileUnit() (abbreviations, info []byte) {
	abbreviations = []byte{
		1, byte(dwarf.TagCompileUnit), 0,
		byte(dwarf.AttrName), formString, byte(dwarf.AttrStmtList), formPtr, byte(dwarf.AttrLowpc), formAddress, byte(dwarf.AttrHighpc), formData8,
		0, 0, 0,
	}
	header := appendAll(nil, dwarfVersion, uint32(0), uint8(8), uint8(1))
	return abbreviations, withLength(appendAll(appendString(header, "jit"), uint32(0), uint64(textAt), img.textEnd-textAt))
}

// lineTable returns a sequence for each function that has lines.
func (img *Image) lineTable() []byte {
	// Instruction length, operations, is_stmt, line base and range, four opcodes, no directories.
	header := []byte{1, 1, 1, 0, 1, 5, 0, 1, 1, 1, 0}
	var program []byte
	files := map[string]uint64{}
	for _, f := range img.functions {
		if len(f.lines) == 0 {
			continue
		}
		program = le.AppendUint64(append(program, 0, 9, lineSetAddress), img.Offset(f))
		last := line{number: 1}
		for i, l := range f.lines {
			if i == 0 {
				l.offset = 0
			} else if l.offset >= f.Size {
				break
			}
			if files[l.file] == 0 {
				files[l.file] = uint64(len(files) + 1)
				header = append(appendString(header, cmp.Or(l.file, "?")), 0, 0, 0)
			}
			program = binary.AppendUvarint(append(program, lineSetFile), files[l.file])
			program = binary.AppendUvarint(append(program, lineAdvancePC), uint64(l.offset-last.offset))
			program = append(appendSigned(append(program, lineAdvance), int64(l.number)-int64(last.number)), lineCopy)
			last = l
		}
		program = append(binary.AppendUvarint(append(program, lineAdvancePC), uint64(f.Size-last.offset)), 0, 1, lineEndSequence)
	}
	return withLength(appendAll(nil, dwarfVersion, withLength(append(header, 0)), program))
}

// appendSigned appends v as a signed LEB128.
func appendSigned(b []byte, v int64) []byte {
	for ; v < -64 || v > 63; v >>= 7 {
		b = append(b, byte(v)|0x80)
	}
	return append(b, byte(v)&0x7f)
}
