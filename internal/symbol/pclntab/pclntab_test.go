package pclntab

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

func words(values ...uint32) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, values)
	return b
}

// sample returns a 32-bit table in which f takes 32 bytes, the second 16 being an inlined g, and f's inlining tree.
func sample() (table, tree []byte) {
	const header = 8 + 8*4
	names, units, files := []byte("f\x00g\x00"), words(0), []byte("a.go\x00")
	values := []byte{0, 2, 32, 0, 22, 16, 20, 16, 0, 0, 16, 2, 16, 0} // files at 1, lines at 4, inlining at 9
	funcs := slices.Concat(words(0, 12, 32), words(0, 0, 0, 0, 0, 1, 4, 3, 0, 9, 4<<24), words(0, 0, 9), words(absent, absent, absent, 0))
	table = words(0xfffffff1, 4<<24|1<<16, 1, 1, 0)
	offset := header
	for _, part := range [][]byte{names, units, files, values, funcs} {
		table = append(table, words(uint32(offset))...)
		offset += len(part)
	}
	return slices.Concat(table, names, units, files, values, funcs), words(0, 2, 4, 19)
}

func TestFrames(t *testing.T) {
	f := frame.Frame{Function: "f", Linkage: "f", File: "a.go", Line: 10, StartLine: 9}
	g := frame.Frame{Function: "g", Linkage: "g", File: "a.go", Line: 20, StartLine: 19}
	data, tree := sample()
	for _, c := range []struct {
		name    string
		tree    []byte
		addr    uint64
		want    []frame.Frame
		damaged bool
	}{
		{"own code", tree, 15, []frame.Frame{f}, false},
		{"inlined", tree, 16, []frame.Frame{g, f}, false},
		{"past the end", tree, 32, nil, false},
		{"no tree", nil, 16, []frame.Frame{{Function: "f", Linkage: "f", StartLine: 9}}, false},
		{"call inside itself", words(0, 2, 16, 19), 16, nil, true},
	} {
		table := newTable(binary.LittleEndian, data)
		table.funcData = c.tree
		if got, err := table.Frames(c.addr, nil); !slices.Equal(got, c.want) || (err != nil) != c.damaged {
			t.Errorf("%s: %v, %v", c.name, got, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	data, tree := sample()
	f.Add(data, tree, uint64(16))
	f.Fuzz(func(t *testing.T, data, tree []byte, addr uint64) {
		table := newTable(binary.LittleEndian, data)
		if table == nil {
			return
		}
		table.funcData = tree
		frames, _ := table.Frames(addr, nil)
		if name, _ := table.Name(addr); len(frames) > 0 && frames[len(frames)-1].Function != name {
			t.Errorf("Name = %q, Frames = %v", name, frames)
		}
	})
}
