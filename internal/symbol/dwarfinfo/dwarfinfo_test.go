package dwarfinfo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

// A DWARF 4 unit in which f, at 0x1000, has g inlined at 0x1010. Its ranges are in .debug_ranges.
const (
	abbrevs = "\x01\x11\x01\x11\x01\x12\x0b\x10\x17\x00\x00" + // unit: low, high, lines
		"\x02\x2e\x00\x03\x08\x3b\x0b\x00\x00" + // abstract function: name, line
		"\x03\x2e\x01\x03\x08\x11\x01\x12\x0b\x00\x00" + // function: name, low, high
		"\x04\x1d\x00\x31\x11\x55\x17\x58\x0b\x59\x0b\x00\x00\x00" // inlined call: origin, ranges, file, line
	unitStart = "\x04\x00\x00\x00\x00\x00\x04" + "\x01\x00\x10\x00\x00\x40\x00\x00\x00\x00" + "\x02g\x00\x03" + "\x03f\x00\x00\x10\x00\x00\x40"
	call      = "\x04\x15\x00\x00\x00\x00\x01\x09"
	oneRange  = "\x10\x00\x00\x00\x20\x00\x00\x00"
	endOfList = "\x00\x00\x00\x00\x00\x00\x00\x00"
	lines     = "\x04\x00\x0f\x00\x00\x00" + "\x01\x01\x01\xfb\x0e\x01" + "\x00" + "a.c\x00\x00\x00\x00\x00"
)

func withLength(body string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func lineProgram() []byte {
	// With an opcode base of 1, 0x09 adds 3 to the line.
	return withLength(lines + "\x00\x05\x02\x00\x10\x00\x00" + "\x09" + "\x00\x05\x02\x40\x10\x00\x00" + "\x00\x01\x01")
}

func open(onDisk bool, sections map[string][]byte) Sections {
	return func(name string) (Section, error) {
		b := sections[strings.TrimPrefix(name, ".debug_")]
		if onDisk {
			return Section{Reader: io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))}, nil
		}
		return Section{Bytes: b}, nil
	}
}

func TestFramesAcrossBlocks(t *testing.T) {
	want := []frame.Frame{
		{Function: "g", Linkage: "g", File: "a.c", Line: 4, StartLine: 3},
		{Function: "f", Linkage: "f", File: "a.c", Line: 9},
	}
	unit := withLength(unitStart + call + "\x00\x00")
	// An empty unit comes first, and puts each byte of the real one in turn at the end of a block.
	for shift := range len(unit) {
		padding := withLength(unitStart[:7] + strings.Repeat("\x00", blockSize-11-shift))
		d := New(binary.LittleEndian, open(true, map[string][]byte{
			"info": append(padding, unit...), "abbrev": []byte(abbrevs), "ranges": []byte(oneRange + endOfList), "line": lineProgram(),
		}), nil)
		if got, err := d.Frames(0x1018, nil); err != nil || !slices.Equal(got, want) {
			t.Fatalf("shifted by %d: %v, %v", shift, got, err)
		}
	}
}

func TestSharedRangesCannotMultiply(t *testing.T) {
	d := New(binary.LittleEndian, open(false, map[string][]byte{
		"info":   withLength(unitStart + strings.Repeat(call, 20_000) + "\x00\x00"),
		"ranges": []byte(strings.Repeat(oneRange, 20_000) + endOfList),
		"abbrev": []byte(abbrevs), "line": lineProgram(),
	}), nil)
	if _, err := d.Frames(0x1018, nil); !errors.Is(err, errBudget) {
		t.Errorf("error = %v", err)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(withLength(unitStart+call+"\x00\x00"), []byte(abbrevs), lineProgram(), []byte(oneRange+endOfList), uint64(0x1018))
	f.Fuzz(func(t *testing.T, info, abbrev, line, rest []byte, addr uint64) {
		sections := map[string][]byte{"info": info, "abbrev": abbrev, "line": line}
		for _, name := range []string{"ranges", "rnglists", "addr", "str", "line_str", "str_offsets"} {
			sections[name] = rest
		}
		inMemory, err := New(binary.LittleEndian, open(false, sections), open(false, sections)).Frames(addr, nil)
		fromDisk, _ := New(binary.LittleEndian, open(true, sections), open(true, sections)).Frames(addr, nil)
		if !slices.Equal(inMemory, fromDisk) || err != nil && len(inMemory) > 0 {
			t.Errorf("%v (%v) in memory, %v from disk", inMemory, err, fromDisk)
		}
	})
}
