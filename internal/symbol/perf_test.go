package symbol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

const (
	modeKernel = 1
	modeUser   = 2
	loadedAt   = 0x7f0000000000
)

// A recording is the least perf.data pipe that makes perf name chosen addresses.
type recording struct {
	bytes.Buffer
	addrs []uint64
}

func newRecording() *recording {
	r := &recording{}
	r.WriteString("PERFILE2\x10\x00\x00\x00\x00\x00\x00\x00")
	const software, size, sampleIPAndTID = 1, 64, 3
	r.record(64, 0, [8]uint64{software | size<<32, 0, 1, sampleIPAndTID}, uint64(1))
	return r
}

func (r *recording) record(kind uint32, misc uint16, fields ...any) {
	var body []byte
	for _, f := range fields {
		body = must(binary.Append(body, binary.LittleEndian, f))
	}
	r.Write(must(binary.Append(nil, binary.LittleEndian, uint64(kind)|uint64(misc)<<32|uint64(len(body)+8)<<48)))
	r.Write(body)
}

func paddedName(name string) []byte { return append([]byte(name), make([]byte, 8-len(name)%8)...) }

func (r *recording) mmap(mode uint16, m KernelMap) {
	pid := int32(100)
	if mode == modeKernel {
		pid = -1
	}
	r.record(1, mode, pid, pid, m.Start, m.End-m.Start, m.Pgoff, paddedName(m.Name))
}

func (r *recording) sample(mode uint16, addr uint64) {
	r.record(9, mode, addr, int32(100), int32(100))
	r.addrs = append(r.addrs, addr)
}

// names returns what perf calls each sample, or "".
func (r *recording) names(t *testing.T, home string, flags ...string) (names []string) {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, "perf"), append([]string{"script", "-i", "-", "-F", "ip,sym"}, flags...)...)
	cmd.Stdin, cmd.Env = r, append(os.Environ(), "HOME="+home, "PERF_BUILDID_DIR="+home+"/.debug")
	for line := range strings.Lines(testenv.Output(t, cmd)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, strings.TrimPrefix(name, "[unknown]"))
	}
	if len(names) != len(r.addrs) || len(names) == 0 {
		t.Fatalf("perf printed %d of %d samples", len(names), len(r.addrs))
	}
	return names
}

func (r *recording) compare(t *testing.T, want []string, name func(addr uint64) string) {
	t.Helper()
	differ, named := 0, 0
	for i, addr := range r.addrs {
		if got := name(addr); got != want[i] {
			if differ++; differ <= 10 {
				t.Errorf("%#x:\n ours %q\n perf %q", addr, got, want[i])
			}
		} else if got != "" {
			named++
		}
	}
	t.Logf("%d of %d addresses differ from perf", differ, len(want))
	if named == 0 {
		t.Error("no address has a name")
	}
}

func TestSymbolsAgreeWithPerf(t *testing.T) {
	inCorpus := func(path string) func(testing.TB) string {
		return func(t testing.TB) string { return testenv.Corpus(t, "recorded", path) }
	}
	for name, find := range map[string]func(testing.TB) string{
		"libc":     inCorpus("rootfs/lib/x86_64-linux-gnu/libc.so.6"),
		"ld.so":    inCorpus("rootfs/lib64/ld-linux-x86-64.so.2"),
		"not PIE":  inCorpus("rootfs/opt/demo/bin/cruncher"),
		"vDSO":     inCorpus("kernels/6.12-nokaslr/vdso.so"),
		"C++":      cxxProgram,
		"Rust":     rustProgram,
		"Go":       func(t testing.TB) string { return compile(t, "go") },
		"32-bit":   func(t testing.TB) string { return cLibrary(t, "-m32") },
		"assembly": func(t testing.TB) string { return compile(t, "gcc", "-shared", "-nostdlib", "testdata/labels.s") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			ref := readReference(copyTo(filepath.Join(root, "lib/prog"), find(t)))
			r := newRecording()
			r.mmap(modeUser, KernelMap{Name: "/lib/prog", Start: loadedAt, End: loadedAt + 1<<30})
			for _, s := range ref.code() {
				r.sample(modeUser, loadedAt+ref.offset(s.Value))
				if s.Size > 0 {
					r.sample(modeUser, loadedAt+ref.offset(s.Value)+s.Size-1)
				}
			}
			b := newStore(t, Config{Symfs: root}).open("/lib/prog")
			r.compare(t, r.names(t, root, "--symfs", root), func(addr uint64) string { return b.Symbol(addr - loadedAt) })
		})
	}
}

func TestKernelSymbolsAgreeWithPerf(t *testing.T) {
	for _, kernel := range []string{"6.12-kaslr", "6.1-guest"} {
		t.Run(kernel, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			text := corpusKallsyms(t, kernel)
			path := write(filepath.Join(dir, "kallsyms"), text)
			var modules []KernelMap
			for line := range strings.Lines(string(must(os.ReadFile(testenv.Corpus(t, "recorded", "kernels", kernel, "modules"))))) {
				f := strings.Fields(line)
				start := must(strconv.ParseUint(f[5], 0, 64))
				modules = append(modules, KernelMap{Name: "[" + f[0] + "]", Start: start, End: start + must(strconv.ParseUint(f[1], 10, 64))})
			}
			core := KernelMap{Name: "[kernel.kallsyms]_text"}
			var addrs []uint64
			for line := range strings.Lines(string(text)) {
				f := strings.Fields(line)
				switch addr := must(strconv.ParseUint(f[0], 16, 64)); {
				case f[2] == "_text":
					core.Start, core.Pgoff = addr, addr
				case f[2] == "_etext":
					core.End = addr
				case strings.ContainsAny(f[1], "tTwW") && (core.End == 0 || len(f) == 4) && !strings.HasPrefix(f[2], "__pfx_"):
					addrs = append(addrs, addr+1)
				}
			}
			r := newRecording()
			for _, m := range append([]KernelMap{core}, modules...) {
				r.mmap(modeKernel, m)
			}
			for _, addr := range addrs {
				r.sample(modeKernel, addr)
			}
			k := newStore(t, Config{Kallsyms: path}).Kernel(Origin{Arch: "x86_64"}, core)
			r.compare(t, r.names(t, dir, "--kallsyms", path), func(addr uint64) string {
				for _, m := range modules {
					if addr >= m.Start && addr < m.End {
						return k.Symbol(addr, &m)
					}
				}
				return k.Symbol(addr, nil)
			})
		})
	}
}

func TestPerfReadsOurCache(t *testing.T) {
	home, lib := t.TempDir(), cLibrary(t)
	cache := buildid.Cache{Dir: filepath.Join(home, ".debug")}
	vdso := cLibrary(t, "-DVARIANT=2", "-Dhidden=in_vdso")
	check(cache.Add(idOf(lib), "/gone/libprog.so", buildid.ELF, bytes.NewReader(must(os.ReadFile(lib)))))
	check(cache.Add(idOf(vdso), "[vdso]", buildid.VDSO, bytes.NewReader(must(os.ReadFile(vdso)))))
	check(cache.Add(kernelID, "[kernel.kallsyms]", buildid.Kallsyms, strings.NewReader(bootA)))

	r := newRecording()
	announce := func(mode uint16, id, name string) {
		var raw []byte
		must(fmt.Sscanf(id, "%x", &raw))
		r.record(67, mode, int32(-1), raw, uint32(0), paddedName(name), uint32(0))
	}
	announce(modeUser, idOf(lib), "/gone/libprog.so")
	announce(modeUser, idOf(vdso), "[vdso]")
	announce(modeKernel, kernelID, "[kernel.kallsyms]")
	r.mmap(modeKernel, coreAt(textA))
	r.mmap(modeUser, KernelMap{Name: "/gone/libprog.so", Start: loadedAt, End: loadedAt + 1<<20})
	r.mmap(modeUser, KernelMap{Name: "[vdso]", Start: loadedAt + 1<<20, End: loadedAt + 2<<20})
	r.sample(modeUser, loadedAt+offsetOf(lib, "hidden"))
	r.sample(modeUser, loadedAt+1<<20+offsetOf(vdso, "in_vdso"))
	r.sample(modeKernel, textA+0x1010)
	if got := strings.Join(r.names(t, home), " "); got != "hidden in_vdso schedule" {
		t.Errorf("perf named the samples %q", got)
	}
}
