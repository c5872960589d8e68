package symbol

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
	"github.com/perfpipe/perfpipe/internal/testenv"
)

// someAddresses returns up to n addresses inside functions, the same ones each time.
func someAddresses(r reference, n int) []uint64 {
	var addrs []uint64
	for _, s := range r.code() {
		for addr := s.Value; addr < s.Value+s.Size; addr++ {
			addrs = append(addrs, addr)
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs[:min(n, len(addrs))]
}

// addr2line returns the frames of each address, with Linkage, File and Line set.
func addr2line(t *testing.T, tool, file string, addrs []uint64) (all [][]Frame) {
	var input strings.Builder
	for _, addr := range addrs {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	cmd := exec.Command(testenv.Tool(t, tool), "-a", "-f", "-i", "-e", file)
	cmd.Stdin = strings.NewReader(input.String())
	for lines := strings.Split(strings.TrimSpace(testenv.Output(t, cmd)), "\n"); len(lines) > 0; lines = lines[1:] {
		if strings.HasPrefix(lines[0], "0x") {
			all = append(all, nil)
			continue
		}
		f := Frame{Linkage: lines[0]}
		lines = lines[1:]
		place, _, _ := strings.Cut(lines[0], " (discriminator")
		colon := strings.LastIndex(place, ":")
		f.File = place[:colon]
		f.Line, _ = strconv.Atoi(place[colon+1:])
		all[len(all)-1] = append(all[len(all)-1], f)
	}
	return all
}

// sameFrames leaves out the outermost name, which is perf's choice among
// aliases, and a name for which GNU addr2line has put in the outermost one's.
// It does that to a C++ function that has no linkage name.
func sameFrames(got, want []Frame) bool {
	if len(got) != len(want) {
		return false
	}
	for i, g := range got {
		w := want[i]
		if g.Line != w.Line || g.Line != 0 && !strings.HasSuffix(path.Clean(w.File), path.Clean(g.File)) {
			return false
		}
		substituted := i == 0 && !strings.HasPrefix(g.Linkage, "_Z") && frame.Demangle(w.Linkage) == got[len(got)-1].Function
		if i < len(got)-1 && g.Linkage != w.Linkage && !substituted {
			return false
		}
	}
	return true
}

func TestFramesAgreeWithAddr2line(t *testing.T) {
	t.Parallel()
	c := func(compiler string, flags ...string) func(testing.TB) string {
		return func(t testing.TB) string { return cLibraryFrom(t, compiler, flags...) }
	}
	// GNU addr2line 2.40 misreads the files that are left to LLVM's.
	const gnu, llvm = "addr2line", "llvm-addr2line"
	for _, c := range []struct {
		name, tool string
		find       func(testing.TB) string
	}{
		{"C++ DWARF 4", gnu, func(t testing.TB) string { return compile(t, "g++", "-O2", "-gdwarf-4", "testdata/prog.cc") }},
		{"C++ DWARF 5", llvm, cxxProgram},
		{"Rust", gnu, rustProgram},
		{"Go", llvm, func(t testing.TB) string { return compile(t, "go") }},
		{"C DWARF 2", gnu, c("gcc", "-gdwarf-2")},
		{"C DWARF 4", gnu, c("gcc", "-gdwarf-4")},
		{"C DWARF 5", gnu, c("gcc")},
		{"C 32-bit", gnu, c("gcc", "-m32")},
		{"C big-endian", gnu, c("aarch64-linux-gnu-gcc", "-mbig-endian")},
		{"C DWARF64", llvm, c("gcc", "-gdwarf64")},
		{"C LTO", llvm, c("gcc", "-flto")},
		{"C clang", llvm, c("clang", "-gdwarf-5", "-ffunction-sections")},
	} {
		t.Run(c.name+"/"+c.tool, func(t *testing.T) {
			t.Parallel()
			compareWithAddr2line(t, c.tool, c.find(t))
		})
	}
}

func compareWithAddr2line(t *testing.T, tool, file string) {
	ref := readReference(file)
	addrs := someAddresses(ref, 3000)
	s := newStore(t, Config{Inline: true})
	b := s.open(file)
	agree, inlined, shown := 0, 0, 0
	for i, want := range addr2line(t, tool, file, addrs) {
		got := b.Frames(ref.offset(addrs[i]), nil)
		if len(got) > 1 {
			inlined++
		}
		if sameFrames(got, want) {
			agree++
		} else if shown++; shown <= 2 {
			t.Logf("%#x:\n ours %v\n want %v", addrs[i], got, want)
		}
	}
	share := 100 * float64(agree) / float64(len(addrs))
	t.Logf("%.2f%% of %d addresses agree; %d have inlined frames", share, len(addrs), inlined)
	if share < 99 || inlined == 0 || len(s.warnings) > 0 {
		t.Errorf("want 99%%, some inlined frames and no warnings, of which there are %q", s.warnings)
	}
}

// wantInlined checks all that is known of the innermost code of testdata/prog.c.
func wantInlined(t *testing.T, b *Binary, original string) {
	t.Helper()
	found := stacks(b, readReference(original), "hidden")
	source := must(filepath.Abs("testdata/prog.c"))
	want := []Frame{
		{Function: "inner", Linkage: "inner", File: source, Line: 9, StartLine: 8},
		{Function: "middle", Linkage: "middle", File: source, Line: 13, StartLine: 12},
		{Function: "hidden", Linkage: "hidden", File: source, Line: 17, StartLine: 16},
	}
	if !slices.Equal(found["inner<middle<hidden"], want) {
		t.Errorf("frames = %v, want %v among them (error: %v)", found, want, b.Err())
	}
}

func TestCompressedSections(t *testing.T) {
	for _, method := range []string{"none", "zlib", "zlib-gnu", "zstd"} {
		t.Run(method, func(t *testing.T) {
			lib, packed := cLibrary(t), filepath.Join(t.TempDir(), "packed")
			testenv.Run(t, "objcopy", "--compress-debug-sections="+method, lib, packed)
			b := newStore(t, Config{Inline: true}).open(packed)
			wantInlined(t, b, lib)
			if data, _ := b.Section(".debug_info"); !slices.Equal(data, must(readReference(lib).Section(".debug_info").Data())) {
				t.Error("Section does not give the decompressed bytes")
			}
		})
	}
}

func TestInlinedNamesAreQualified(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, function, want string }{
		{cxxProgram(t), "measure", "shapes::Box<long>::twice<shapes::measure"},
		{cxxProgram(t), "measure", "shapes::(anonymous namespace)::Counter::add<shapes::measure"},
		{cxxProgram(t), "measure", "shapes::measure::{lambda}::operator()<shapes::measure"},
		{rustProgram(t), "4prog5tally", "alloc::vec::Vec<T,A>::push<prog::tally"},
	} {
		found := slices.Collect(maps.Keys(stacks(newStore(t, Config{Inline: true}).open(c.file), readReference(c.file), c.function)))
		if !slices.ContainsFunc(found, func(stack string) bool { return strings.HasSuffix(stack, c.want) }) {
			t.Errorf("no stack ends in %q: %q", c.want, found)
		}
	}
}

func TestInlineOffGivesTheSymbolAlone(t *testing.T) {
	lib := cLibrary(t)
	found := stacks(newStore(t, Config{}).open(lib), readReference(lib), "hidden")
	if want := []Frame{{Function: "hidden", Linkage: "hidden"}}; len(found) != 1 || !slices.Equal(found["hidden"], want) {
		t.Errorf("frames = %v, want only %v", found, want)
	}
}

func TestStrippedGo(t *testing.T) {
	for mode, flags := range map[string][]string{"exe": nil, "pie": {"-buildmode=pie"}} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			file, stripped := compile(t, "go", flags...), compile(t, "go", append(flags, "-ldflags=-s -w")...)
			const outer = "main.outer[go.shape.int]"
			ref := readReference(file)
			b := newStore(t, Config{Inline: true}).open(stripped)
			source := must(filepath.Abs("testdata/goprog/main.go"))
			want := []Frame{
				{Function: "main.inner", Linkage: "main.inner", File: source, Line: 8, StartLine: 7},
				{Function: "main.middle", Linkage: "main.middle", File: source, Line: 12, StartLine: 11},
				{Function: outer, Linkage: outer, File: source, Line: 18, StartLine: 16},
			}
			if found := stacks(b, ref, outer); !slices.Equal(found["main.inner<main.middle<"+outer], want) {
				t.Errorf("frames = %v, want %v among them", found, want)
			}
			b = newStore(t, Config{}).open(stripped)
			if got := b.Symbol(offsetOf(file, outer)); got != outer || b.Err() != nil {
				t.Errorf("Symbol = %q, Err = %v", got, b.Err())
			}
		})
	}
}
