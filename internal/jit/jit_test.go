package jit

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/timeconv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func describe(functions []*Function) (text string) {
	for _, f := range functions {
		text += fmt.Sprintf("%x+%x@%d %s;", f.Start, f.Size, f.Time, f.Name)
	}
	return text
}

func parseAll(p parser, data []byte) ([]*Function, error) {
	functions, _, err := p.parse(bytes.NewReader(data), 0, int64(len(data)))
	return functions, err
}

var mapSpellings = []string{
	"7fab0 1c JS:*f a.js:1\nc0 2 g\n",
	"7fab0 1c JS:*f a.js:1\r\nc0 2 g\r\n",
	"7fab0 1c JS:*f a.js:1\rc0 2 g",
	"\uFEFF7FAB0 1C JS:*f a.js:1  \n\n \t\n# a comment\n10 0 empty\n  C0\t2\tg\n",
	"0x000000000007fab0 0X1c  JS:*f a.js:1\n0xc0 0x2 g\n7fa",
}

func TestPerfMapSpellings(t *testing.T) {
	for _, text := range mapSpellings {
		if got, err := parseAll(mapParser{}, []byte(text)); describe(got) != "7fab0+1c@0 JS:*f a.js:1;c0+2@0 g;" || err != nil {
			t.Errorf("%q gives %s, %v", text, describe(got), err)
		}
	}
	for _, bad := range []string{"start size name", "10 10", "10,10,f", "ffffffffffffffff 2 f", "10 100000000 f", "-1 1 f"} {
		if got, err := parseAll(mapParser{}, []byte("1 1 a\n"+bad+"\n2 1 b\n")); len(got) != 2 || err == nil || !strings.Contains(err.Error(), "offset 6") {
			t.Errorf("%q gives %s, %v", bad, describe(got), err)
		}
	}
}

func TestIndexAgreesWithAScan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var x index
	var all []*Function
	for i := range uint32(2000) {
		f := &Function{Start: r.Uint64N(1 << 18), Size: 1 + r.Uint32N(1<<r.IntN(12)), Time: r.Uint64N(50), Index: i}
		if i%400 == 399 {
			f.Size = r.Uint32() >> r.IntN(18)
		}
		x.add(f)
		all = append(all, f)
		addr, time := all[r.IntN(len(all))].end()-r.Uint64N(2), r.Uint64N(50)
		var want *Function
		for _, f := range all {
			if f.Start <= addr && addr < f.end() && f.Time <= time && (want == nil || f.Time >= want.Time) {
				want = f
			}
		}
		if got := x.at(addr, time); got != want {
			t.Fatalf("%#x at %d is in %+v, want %+v", addr, time, got, want)
		}
	}
}

func sampleDump(flags uint64) []byte {
	d := synth.NewJitdump(flags)
	d.Lines(10, 0x1000, "a.js", 4, 300, 8, 2)
	d.Load(10, 0x1000, 16, 1, "f")
	d.Load(30, 0x2000, 3, 2, "g")
	d.Move(20, 0x1000, 0x3000, 16, 1)
	return d.Bytes
}

// onDisk returns a file of a recording with the given attr, and where it is read from.
func onDisk(t testing.TB, p parser, attr perfdata.Attr) (*File, string) {
	header, _ := flow.NewHeader(synth.New(attr).Header)
	path := filepath.Join(t.TempDir(), "file")
	c := &clock{header: header, cycles: timeconv.Conv{Valid: true, Mult: 2, Zero: 100}}
	return &File{parser: p, clock: c, open: func() (*os.File, error) { return os.Open(path) }}, path
}

func TestAGrowingFileIsReadOn(t *testing.T) {
	for _, c := range []struct {
		parser parser
		data   []byte
		want   map[uint64]string
	}{
		{&dumpParser{}, sampleDump(flagCycles), map[uint64]string{0x100f: "1000+10@120 f;", 0x2000: "2000+3@160 g;", 0x3000: "3000+10@140 f;"}},
		{mapParser{}, []byte("10 8 first\r\n20 10 second"), map[uint64]string{0x17: "10+8@0 first;", 0x2f: "20+10@0 second;"}},
	} {
		f, path := onDisk(t, c.parser, synth.Attr)
		for size := range len(c.data) + 1 {
			if err := os.WriteFile(path, c.data[:size], 0o600); err != nil {
				t.Fatal(err)
			}
			f.at(0, 130, uint64(size+1))
		}
		for addr, want := range c.want {
			if got := f.index.at(addr, 200); got == nil || describe([]*Function{got}) != want {
				t.Errorf("%#x is in %+v, want %s", addr, got, want)
			}
		}
		if warnings := f.Warnings(); f.isDump() != (len(warnings) == 1 && strings.Contains(warnings[0], "1 functions were written too late")) {
			t.Errorf("the warnings are %q", warnings)
		}
	}
}

func TestBigEndianDump(t *testing.T) {
	d := synth.NewJitdump(0)
	d.Load(10, 0x1000, 16, 1, "f")
	at := 0
	for _, size := range []int{4, 4, 4, 4, 4, 4, 8, 8, 4, 4, 8, 4, 4, 8, 8, 8, 8} {
		slices.Reverse(d.Bytes[at : at+size])
		at += size
	}
	if got, err := parseAll(&dumpParser{}, d.Bytes); describe(got) != "1000+10@10 f;" || err != nil {
		t.Errorf("got %s, %v", describe(got), err)
	}
}

// checkImage has Go's own ELF and DWARF readers find each function in an image.
func checkImage(t *testing.T, p *dumpParser, dump []byte, functions []*Function) {
	img := (&File{parser: p}).Image(functions)
	data, err := io.ReadAll(img.Reader(bytes.NewReader(dump)))
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := file.Symbols()
	for _, f := range functions {
		at, size := img.Offset(f), uint64(f.Size)
		named := slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == f.Name && s.Value == at && s.Size == size })
		if !named || !bytes.Equal(data[at:at+size], dump[f.codeAt:f.codeAt+size]) {
			t.Fatalf("%+v is not among %+v", f, symbols)
		}
		if len(f.lines) == 0 {
			continue
		}
		info, err := file.DWARF()
		if err != nil {
			t.Fatal(err)
		}
		unit, _ := info.Reader().Next()
		lines, err := info.LineReader(unit)
		var got dwarf.LineEntry
		if _, want := f.Source(f.end() - 1); err != nil || lines.SeekPC(at+size-1, &got) != nil && len(functions) == 1 || got.File != nil && got.Line != want {
			t.Fatalf("%+v ends in line %d: %v", f, got.Line, err)
		}
	}
}

func FuzzDump(f *testing.F) {
	f.Add(sampleDump(0))
	f.Add(sampleDump(0)[:200])
	f.Fuzz(func(t *testing.T, dump []byte) {
		p := &dumpParser{}
		functions, _ := parseAll(p, dump)
		checkImage(t, p, dump, functions)
		checkIndex(t, functions)
	})
}

func FuzzPerfMap(f *testing.F) {
	for _, text := range mapSpellings {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		functions, _ := parseAll(mapParser{}, text)
		checkIndex(t, functions)
	})
}

// checkIndex requires that a function which overlaps no other is found at both its ends.
func checkIndex(t *testing.T, functions []*Function) {
	var x index
	for _, f := range functions {
		x.add(f)
	}
	alone, _ := unambiguous(functions)
	for _, f := range alone {
		for _, addr := range []uint64{f.Start, f.end() - 1} {
			if got := x.at(addr, f.Time); got == nil || got.Name != f.Name {
				t.Fatalf("%#x is in %+v, want %+v", addr, got, f)
			}
		}
	}
}
