package jit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
	"unique"
)

// The jitdump format: tools/perf/Documentation/jitdump-specification.txt in Linux.
const (
	dumpMagic      = 0x4A695444
	dumpHeaderSize = 40
	flagCycles     = 1 // times are the CPU's cycle counter

	recordHeaderSize = 16
	recordLoad       = 0
	recordMove       = 1
	recordLines      = 2
	loadSize         = 56 // up to the name
	moveSize         = 64
	linesSize        = 32 // up to the entries

	// V8, known by its padding, adds to the addresses of lines the size of an ELF header.
	v8Padding, v8LineShift = 0xdeadbeef, 0x40
)

const (
	maxName = 1 << 12
	// maxParsed is how much of one record is looked at. The rest is code, or too many lines.
	maxParsed = 1 << 20
)

// A dumpParser reads a jitdump.
type dumpParser struct {
	order     binary.ByteOrder
	machine   uint16
	cycles    bool
	lineShift uint64

	byIndex map[uint64]*Function // for moves
	lines   map[uint64][]line    // by the address of a load that is to come
}

func (p *dumpParser) parse(from io.Reader, at, size int64) (functions []*Function, next int64, err error) {
	r := bufio.NewReaderSize(from, int(min(size-at, maxParsed)))
	// A record that is not whole may be still being written, or its writer was killed.
	for size-at >= recordHeaderSize && (p.order != nil || size >= dumpHeaderSize) {
		var length int64
		var b []byte
		if p.order == nil {
			if b, err = r.Peek(dumpHeaderSize); err == nil {
				length, err = p.header(b)
			}
		} else if b, err = r.Peek(recordHeaderSize); err == nil {
			if length = int64(p.order.Uint32(b[4:])); length > size-at {
				break
			}
			if b, err = r.Peek(int(min(length, maxParsed))); err == nil {
				functions, err = p.record(functions, b, uint64(at+length), uint64(length))
			}
		}
		if err == nil {
			_, err = io.CopyN(io.Discard, r, length)
		}
		if err != nil {
			return functions, -1, fmt.Errorf("at offset %d: %w; the code from there on has no names", at, err)
		}
		at += length
	}
	return functions, at, nil
}

func (p *dumpParser) header(b []byte) (length int64, err error) {
	order := binary.ByteOrder(binary.LittleEndian)
	if order.Uint32(b) != dumpMagic {
		order = binary.BigEndian
	}
	if length = int64(order.Uint32(b[8:])); order.Uint32(b) != dumpMagic || length < dumpHeaderSize {
		return 0, errors.New("not a jitdump")
	}
	*p = dumpParser{
		order: order, machine: uint16(order.Uint32(b[12:])), cycles: order.Uint64(b[32:])&flagCycles != 0,
		byIndex: map[uint64]*Function{}, lines: map[uint64][]line{},
	}
	if order.Uint32(b[16:]) == v8Padding {
		p.lineShift = v8LineShift
	}
	return length, nil
}

var errDamaged = errors.New("a damaged record")

// record takes in a record that starts with b, has length bytes, and ends at an offset of the file.
func (p *dumpParser) record(functions []*Function, b []byte, end, length uint64) ([]*Function, error) {
	if length < recordHeaderSize {
		return functions, errDamaged
	}
	word := func(at int) uint64 { return p.order.Uint64(b[at:]) }
	var f Function
	var index uint64
	switch kind := p.order.Uint32(b); {
	case kind == recordLoad && length > loadSize:
		start, size := word(32), word(40)
		if !fits(start, size) || size >= length-loadSize {
			return functions, errDamaged
		}
		name, _, _ := bytes.Cut(b[loadSize:min(length-size, loadSize+maxName)], []byte{0})
		f, index = Function{Name: string(name), Start: start, Size: uint32(size), codeAt: end - size, lines: p.lines[start]}, word(48)
		delete(p.lines, start)
	case kind == recordMove && length >= moveSize:
		index = word(56)
		moved := p.byIndex[index]
		if moved == nil || !fits(word(40), uint64(moved.Size)) {
			return functions, nil
		}
		f = *moved
		f.Start = word(40)
	case kind == recordLines && length >= linesSize:
		p.lines[word(16)] = p.parseLines(b[linesSize:], word(16), word(24))
	case kind <= recordLines:
		return functions, errDamaged
	}
	if f.Time = word(8); f.Size == 0 {
		return functions, nil
	}
	p.byIndex[index] = &f
	return append(functions, &f), nil
}

func (p *dumpParser) parseLines(b []byte, start, count uint64) (lines []line) {
	const entrySize = 16 // up to the file's name
	var file string
	for ; count > 0 && len(b) > entrySize; count-- {
		name, rest, whole := bytes.Cut(b[entrySize:], []byte{0})
		if !whole {
			break
		}
		if string(name) != file && string(name) != "\xff" { // which stands for the one before
			file = unique.Make(string(name[:min(len(name), maxName)])).Value()
		}
		offset := p.order.Uint64(b) - p.lineShift - start
		if !fits(0, offset) || !utf8.ValidString(file) {
			return nil // node 20 writes stray bytes, NULs among them, for the names of a user's scripts
		}
		lines, b = append(lines, line{uint32(offset), p.order.Uint32(b[8:]), file}), rest
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.offset, b.offset) })
	return lines
}
