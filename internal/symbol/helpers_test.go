package symbol

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// buildDir holds the programs that several tests use.
var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "symbol-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(buildDir) }()
	if err := os.Unsetenv("DEBUGINFOD_URLS"); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var builds sync.Map // from a command line to its *build

type build struct {
	sync.Mutex
	path string
}

// compile runs a compiler once for each command line, and returns its output file.
func compile(t testing.TB, tool string, args ...string) string {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the test programs are built with the compilers of x86-64 Linux")
	}
	entry, _ := builds.LoadOrStore(tool+" "+strings.Join(args, " "), &build{})
	b := entry.(*build)
	b.Lock()
	defer b.Unlock()
	if b.path == "" {
		out := filepath.Join(must(os.MkdirTemp(buildDir, "")), "prog")
		cmd := exec.Command(testenv.Tool(t, tool), append(args, "-o", out)...)
		if tool == "go" {
			cmd = exec.Command(cmd.Path, append(append([]string{"build", "-buildvcs=false", "-o", out}, args...), "./testdata/goprog")...)
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		testenv.Output(t, cmd)
		b.path = out
	}
	return b.path
}

func cLibrary(t testing.TB, flags ...string) string {
	t.Helper()
	return cLibraryFrom(t, "gcc", flags...)
}

func cLibraryFrom(t testing.TB, compiler string, flags ...string) string {
	t.Helper()
	return compile(t, compiler, append([]string{"-O2", "-g", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", "testdata/prog.c"}, flags...)...)
}

func cxxProgram(t testing.TB) string {
	t.Helper()
	return compile(t, "g++", "-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections", "testdata/prog.cc")
}

func rustProgram(t testing.TB) string {
	t.Helper()
	return compile(t, "rustc", "-O", "-g", "testdata/prog.rs")
}

// A testStore is a Store with an empty cache, and the warnings it has given.
type testStore struct {
	*Store
	warnings []string
}

func newStore(t testing.TB, config Config) *testStore {
	t.Helper()
	s := &testStore{}
	if config.BuildIDDir == "" {
		config.BuildIDDir = filepath.Join(buildDir, "no-cache")
	}
	config.Warn = func(msg string) { s.warnings = append(s.warnings, msg) }
	s.Store = must(NewStore(config))
	t.Cleanup(s.Close)
	return s
}

func (s *testStore) open(path string) *Binary { return s.Binary(Origin{}, File{Path: path}) }

func (s *testStore) wantWarning(t *testing.T, part string) {
	t.Helper()
	if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], part) {
		t.Errorf("warnings = %q, want one with %q", s.warnings, part)
	}
}

func (s *testStore) here() Origin { return Origin{Hostname: s.host.name, Release: s.host.release} }

func write(path string, data []byte) string {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, data, 0o755))
	return path
}

func copyTo(path, from string) string { return write(path, must(os.ReadFile(from))) }

func idOf(path string) string { return must(buildid.ReadFile(path)) }

// A reference is a file as debug/elf sees it.
type reference struct{ *elf.File }

func readReference(path string) reference {
	return reference{must(elf.NewFile(bytes.NewReader(must(os.ReadFile(path)))))}
}

func (r reference) offset(addr uint64) uint64 {
	for _, p := range r.Progs {
		if p.Type == elf.PT_LOAD && addr >= p.Vaddr && addr < p.Vaddr+p.Filesz {
			return addr - p.Vaddr + p.Off
		}
	}
	panic("the address is in no segment")
}

// code returns the symbols of both tables that are in .text.
func (r reference) code() (code []elf.Symbol) {
	full, _ := r.Symbols()
	dynamic, _ := r.DynamicSymbols()
	text := r.Section(".text")
	for _, s := range append(full, dynamic...) {
		if s.Name != "" && s.Value >= text.Addr && s.Value < text.Addr+text.Size {
			code = append(code, s)
		}
	}
	return code
}

// span returns the file offset and the size of the first function whose name contains part.
func (r reference) span(part string) (offset, size uint64) {
	for _, s := range r.code() {
		if strings.Contains(s.Name, part) && !strings.HasSuffix(s.Name, ".cold") {
			return r.offset(s.Value), s.Size
		}
	}
	panic("no symbol " + part)
}

func offsetOf(path, function string) uint64 {
	offset, _ := readReference(path).span(function)
	return offset
}

// stacks returns the distinct stacks of a function, each as "inner<outer", with the frames of one address that has it.
func stacks(b *Binary, r reference, function string) map[string][]Frame {
	found := map[string][]Frame{}
	start, size := r.span(function)
	for offset := start; offset < start+size; offset++ {
		frames := b.Frames(offset, nil)
		var names []string
		for _, f := range frames {
			names = append(names, f.Function)
		}
		found[strings.Join(names, "<")] = frames
	}
	return found
}

func corpusKallsyms(t testing.TB, kernel string) []byte {
	t.Helper()
	z := must(zstd.NewReader(bytes.NewReader(must(os.ReadFile(testenv.Corpus(t, "recorded", "kernels", kernel, "kallsyms.zst"))))))
	defer z.Close()
	return must(io.ReadAll(z))
}

// Symbol returns the demangled name of the symbol that holds offset, or "".
func (b *Binary) Symbol(offset uint64) string {
	addr, ok := b.Address(offset)
	if !ok {
		return ""
	}
	return b.image.symbol(addr).Function
}
