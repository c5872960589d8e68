package symbol

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/buildid"
)

const (
	textA, textB = 0xffffffff81000000, 0xffffffff98a00000

	kernelID = "1111111111111111111111111111111111111111"
	otherID  = "2222222222222222222222222222222222222222"

	bootA = `0000000000000000 D per_cpu_variable
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81001000 T schedule
ffffffff81002000 T _etext
ffffffffc0001100 t svm_exit	[kvm_amd]
ffffffffc0001000 t svm_run	[kvm_amd]
ffffffffc0010000 t ext4_read	[ext4]
ffffffffc0020000 t bpf_prog_1	[bpf]
`
)

func coreAt(text uint64) KernelMap {
	return KernelMap{Name: "[kernel.kallsyms]_text", Start: text, End: text + 0x2000, Pgoff: text}
}

// tableNaming returns a kallsyms that tells by a name which source was used.
func tableNaming(name string) []byte { return []byte(strings.Replace(bootA, "schedule", name, 1)) }

func notesOf(id string) []byte {
	header := must(binary.Append(nil, binary.LittleEndian, [3]uint32{4, 20, 3}))
	return append(append(header, "GNU\x00"...), must(hex.DecodeString(id))...)
}

// pretendRunning makes the store take this machine for one that runs kernelID in boot A.
func (s *testStore) pretendRunning(t *testing.T) {
	s.host.name, s.host.release, s.host.root = "here", "6.1.0", t.TempDir()
	write(filepath.Join(s.host.root, "proc/kallsyms"), tableNaming("live"))
	write(filepath.Join(s.host.root, "sys/kernel/notes"), notesOf(kernelID))
	write(filepath.Join(s.host.root, "sys/module/ext4/notes/.note.gnu.build-id"), notesOf(kernelID))
}

func cacheWithKallsyms(t *testing.T, text string) string {
	cache := buildid.Cache{Dir: t.TempDir()}
	check(cache.Add(kernelID, "[kernel.kallsyms]", buildid.Kallsyms, strings.NewReader(text)))
	return cache.Dir
}

func TestKernelSources(t *testing.T) {
	dir, mount := t.TempDir(), t.TempDir()
	user := write(filepath.Join(t.TempDir(), "kallsyms"), tableNaming("user"))
	foreign := write(filepath.Join(t.TempDir(), "proc/kallsyms"), tableNaming("foreign"))
	write(filepath.Join(foreign, "../../sys/kernel/notes"), notesOf(otherID))
	write(filepath.Join(dir, "kcore_dir/kallsyms"), tableNaming("saved"))
	write(filepath.Join(dir, "kcore_dir__7/kallsyms"), tableNaming("saved_guest"))
	write(filepath.Join(mount, "8/proc/kallsyms"), tableNaming("mounted"))
	cache := cacheWithKallsyms(t, string(tableNaming("cached")))
	all := Config{Kallsyms: user, Guestmount: mount, BuildIDDir: cache}
	here, byID := Origin{Hostname: "here", Release: "6.1.0"}, Origin{KernelBuildID: kernelID}
	hidden := KernelMap{Name: "[kernel.kallsyms]_text"}

	for _, c := range []struct {
		name   string
		config Config
		origin Origin
		core   KernelMap
		want   string
	}{
		{"--kallsyms first", all, Origin{KernelBuildID: kernelID, Dir: dir}, coreAt(textB), "user"},
		{"--kallsyms without a mapping", all, Origin{}, KernelMap{}, "user"},
		{"--kallsyms of another build", Config{Kallsyms: foreign}, Origin{KernelBuildID: kernelID, Dir: dir}, coreAt(textA), "saved"},
		{"directory before cache", Config{BuildIDDir: cache}, Origin{KernelBuildID: kernelID, Dir: dir}, coreAt(textA), "saved"},
		{"cache of another boot", Config{BuildIDDir: cache}, byID, coreAt(textB), "cached"},
		{"cache and hidden addresses", Config{BuildIDDir: cache}, byID, hidden, ""},
		{"cache and the start alone", Config{BuildIDDir: cache}, byID, KernelMap{Name: "[kernel.kallsyms]", Start: textA}, "cached"},
		{"cache and another start alone", Config{BuildIDDir: cache}, byID, KernelMap{Name: "[kernel.kallsyms]", Start: textB}, ""},
		{"live by build-id", Config{}, byID, coreAt(textB), "live"},
		{"live of another build", Config{}, Origin{Hostname: "here", Release: "6.1.0", KernelBuildID: otherID}, coreAt(textA), ""},
		{"live by name and address", Config{}, here, coreAt(textA), "live"},
		{"live after a restart", Config{}, here, coreAt(textB), ""},
		{"live without a mapping", Config{}, here, KernelMap{}, ""},
		{"live on another host", Config{}, Origin{Hostname: "there", Release: "6.1.0"}, coreAt(textA), ""},
		{"live of another release", Config{}, Origin{Hostname: "here", Release: "6.2.0"}, coreAt(textA), ""},
		{"guest in the directory", all, Origin{Dir: dir, MachinePID: 7}, coreAt(textA), "saved_guest"},
		{"guest mounted", all, Origin{Dir: dir, MachinePID: 8}, KernelMap{}, "mounted"},
		{"guest never gets the host's", all, Origin{Hostname: "here", Release: "6.1.0", Dir: dir, MachinePID: 9}, coreAt(textA), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStore(t, c.config)
			s.pretendRunning(t)
			k := s.Kernel(c.origin, c.core)
			if got := k.Symbol(max(c.core.Start, textA)+0x1010, nil); got != c.want || (k.Err() == nil) != (c.want != "") {
				t.Errorf("Symbol = %q, Err = %v; want %q", got, k.Err(), c.want)
			}
		})
	}
}

func TestModules(t *testing.T) {
	const swapped = 0xffffffffc0010000 // where boot A has ext4
	kvm := KernelMap{Name: "/lib/modules/6.1.0/kvm-amd.ko.xz", Start: swapped, End: swapped + 0x4000}
	origin := Origin{KernelBuildID: kernelID, Arch: "aarch64"}
	cached := Config{BuildIDDir: cacheWithKallsyms(t, bootA)}
	outdated := Config{BuildIDDir: cacheWithKallsyms(t, strings.NewReplacer("c0001000", "c0001040", "kvm_amd", "old", "ext4_read", "stale").Replace(bootA))}
	given := Config{Kallsyms: write(filepath.Join(t.TempDir(), "kallsyms"), []byte(bootA))}
	for _, c := range []struct {
		name   string
		config Config
		module *KernelMap
		addr   uint64
		want   string
	}{
		{"moved", cached, &kvm, swapped + 0x10, "svm_run"},
		{"moved, second function", cached, &kvm, swapped + 0x110, "svm_exit"},
		{"moved from an unknown base", outdated, &KernelMap{Name: "[old]", Start: swapped, End: swapped + 0x4000}, swapped + 0x110, ""},
		{"loaded after the cache was filled", outdated, &kvm, swapped, "svm_run"},
		{"rebuilt after the cache was filled", outdated, &KernelMap{Name: "[ext4]", BuildID: kernelID, Start: swapped, End: swapped + 0x4000}, swapped, "ext4_read"},
		{"too small for its symbols", cached, &KernelMap{Name: "[kvm_amd]", Start: swapped, End: swapped + 0x80}, swapped, ""},
		{"not listed", cached, &KernelMap{Name: "[xfs]", Start: swapped, End: swapped + 0x4000}, swapped, ""},
		{"unmapped, table of any boot", cached, nil, swapped, ""},
		{"unmapped, table of this boot", given, nil, swapped, "ext4_read"},
		{"BPF", given, nil, 0xffffffffc0020000, ""},
		{"between core and modules", given, nil, 0xffffffffa0000000, ""},
		{"below the core", given, nil, 0x400000, ""},
		{"live", Config{}, &KernelMap{Name: "[ext4]", BuildID: kernelID, Start: swapped, End: swapped + 0x4000}, swapped, "ext4_read"},
		{"live but rebuilt", Config{}, &KernelMap{Name: "[ext4]", BuildID: otherID, Start: swapped, End: swapped + 0x4000}, swapped, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStore(t, c.config)
			s.pretendRunning(t)
			k := s.Kernel(origin, coreAt(textA))
			if got := k.Symbol(c.addr, c.module); got != c.want {
				t.Errorf("Symbol = %q, want %q", got, c.want)
			}
			if frames := k.Frames(c.addr, c.module, nil); (len(frames) == 1) != (c.want != "") {
				t.Errorf("Frames = %v", frames)
			}
			if c.module != nil && c.want == "" {
				s.wantWarning(t, "has no names")
			}
		})
	}
}

func TestRestrictedKallsyms(t *testing.T) {
	zeros := regexp.MustCompile(`ffffffff\w{8}`).ReplaceAll([]byte(bootA), []byte("0000000000000000"))
	s := newStore(t, Config{Kallsyms: write(filepath.Join(t.TempDir(), "kallsyms"), zeros)})
	k := s.Kernel(Origin{}, coreAt(textA))
	if got := k.Symbol(textA, nil); got != "" || k.Err() == nil || !strings.Contains(k.Err().Error(), "kptr_restrict") {
		t.Errorf("Symbol = %q, Err = %v", got, k.Err())
	}
	s.wantWarning(t, "kptr_restrict")
}

func TestVmlinux(t *testing.T) {
	vmlinux := cLibrary(t, "-Dexported=_text")
	id, ref := idOf(vmlinux), readReference(vmlinux)
	start, size := ref.span("hidden")
	addr := textB + start - offsetOf(vmlinux, "_text")
	root := t.TempDir()
	copyTo(filepath.Join(root, "usr/lib/debug/boot/vmlinux-6.1.0"), vmlinux)

	for name, config := range map[string]Config{"given": {Vmlinux: vmlinux, Inline: true}, "found": {Symfs: root, Inline: true}} {
		k := newStore(t, config).Kernel(Origin{KernelBuildID: id, Release: "6.1.0"}, coreAt(textB))
		deepest := 0
		for i := range size {
			deepest = max(deepest, len(k.Frames(addr+i, nil, nil)))
		}
		if got := k.Symbol(addr, nil); got != "hidden" || deepest != 3 || k.Err() != nil {
			t.Errorf("%s: Symbol = %q, at most %d frames, Err = %v", name, got, deepest, k.Err())
		}
	}

	s := newStore(t, Config{Vmlinux: vmlinux})
	if k := s.Kernel(Origin{KernelBuildID: otherID}, coreAt(textB)); k.Symbol(addr, nil) != "" || !errors.Is(k.Err(), ErrMismatch) {
		t.Errorf("a vmlinux of another build: Err = %v", k.Err())
	}
	s.wantWarning(t, "--vmlinux")
	if got := s.Kernel(Origin{MachinePID: 7}, coreAt(textB)).Symbol(addr, nil); got != "" {
		t.Errorf("a guest got the name %q from the host's vmlinux", got)
	}
}

func TestModuleEndsWithItsCode(t *testing.T) {
	const start = 0xffffffffc0100000
	s := newStore(t, Config{BuildIDDir: cacheWithKallsyms(t, bootA+"ffffffffc0080000 d svm_ops\t[kvm_amd]\n")})
	k := s.Kernel(Origin{KernelBuildID: kernelID}, coreAt(textB))
	for offset, want := range map[uint64]string{0x1110: "svm_exit", 0x3000: ""} {
		if got := k.Symbol(start+offset, &KernelMap{Name: "[kvm_amd]", Start: start, End: start + 0x4000}); got != want {
			t.Errorf("at %#x: got %q, want %q", offset, got, want)
		}
	}
}
