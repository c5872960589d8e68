//go:build linux

package symbol

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/internal/vdso"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

func addToCache(dir, file string, kind buildid.Kind) string {
	cache := buildid.Cache{Dir: dir}
	check(cache.Add(idOf(file), "/lib/prog", kind, bytes.NewReader(must(os.ReadFile(file)))))
	path, _ := cache.Find(idOf(file), kind)
	return path
}

func TestSearchOrder(t *testing.T) {
	lib, other := cLibrary(t), cLibrary(t, "-DVARIANT=2")
	config := Config{BuildIDDir: t.TempDir(), Symfs: t.TempDir(), Guestmount: t.TempDir()}
	file := File{Path: copyTo(filepath.Join(t.TempDir(), "prog"), lib), BuildID: idOf(lib)}
	guest := Origin{MachinePID: 7}
	for _, want := range []string{
		addToCache(config.BuildIDDir, lib, buildid.ELF),
		addToCache(filepath.Join(config.Symfs, ".debug"), lib, buildid.ELF),
		copyTo(filepath.Join(config.Guestmount, "7", file.Path), lib),
		copyTo(filepath.Join(config.Symfs, file.Path), lib),
		copyTo(filepath.Join(config.Symfs, "prog"), lib),
	} {
		b := newStore(t, config).Binary(guest, file)
		if b.Path() != want || b.BuildID() != file.BuildID || b.Symbol(offsetOf(lib, "hidden")) != "hidden" {
			t.Fatalf("used %q (%v), want %q", b.Path(), b.Err(), want)
		}
		copyTo(want, other)
	}
	for _, o := range []Origin{guest, {}} {
		b := newStore(t, config).Binary(o, file)
		if !errors.Is(b.Err(), ErrMismatch) || b.Path() != "" || len(b.Frames(offsetOf(lib, "hidden"), nil)) > 0 {
			t.Errorf("with only other builds under --symfs: used %q, Err = %v", b.Path(), b.Err())
		}
	}
	s := newStore(t, Config{})
	if err := s.Binary(guest, file).Err(); !errors.Is(err, ErrNotFound) {
		t.Errorf("a guest's path was looked up on the host: Err = %v", err)
	}
	file.Path += " (deleted)"
	if err := s.Binary(Origin{}, file).Err(); err != nil {
		t.Errorf("the path itself: %v", err)
	}
}

func TestProcessRoot(t *testing.T) {
	lib := cLibrary(t)
	s := newStore(t, Config{})
	s.pretendRunning(t)
	want := copyTo(filepath.Join(s.host.root, "proc/43/root/only/inside"), lib)
	file := File{Path: "/only/inside", PID: 42}
	if err := s.Binary(s.here(), file).Err(); !errors.Is(err, ErrNotFound) {
		t.Errorf("through a process that is gone: Err = %v", err)
	}
	file.PID = 43
	if got := s.Binary(s.here(), file).Path(); got != want {
		t.Errorf("used %q, want %q", got, want)
	}
	if got := s.Binary(Origin{Hostname: "there"}, file).Path(); got != "" {
		t.Errorf("used %q for a pid of another machine", got)
	}
}

func TestReplacedFile(t *testing.T) {
	root := t.TempDir()
	path := copyTo(filepath.Join(root, "prog"), cLibrary(t))
	var stat unix.Stat_t
	check(unix.Stat(path, &stat))
	same, replaced := File{Path: path, Inode: stat.Ino, Major: 99}, File{Path: path, Inode: stat.Ino + 1}

	s := newStore(t, Config{})
	if err := s.Binary(s.here(), same).Err(); err != nil {
		t.Errorf("the same inode: %v", err)
	}
	if err := s.Binary(Origin{Hostname: "there"}, replaced).Err(); err != nil {
		t.Errorf("another machine's inode: %v", err)
	}
	s.wantWarning(t, "unchecked")
	if err := s.Binary(Origin{Arch: "aarch64"}, same).Err(); !errors.Is(err, ErrMismatch) {
		t.Errorf("another architecture: Err = %v", err)
	}
	if err := newStore(t, Config{Symfs: root}).Binary(s.here(), replaced).Err(); err != nil {
		t.Errorf("under --symfs: %v", err)
	}

	f := must(os.Open(path))
	defer func() { _ = f.Close() }()
	if identify(f, replaced) == unproven {
		t.Skip("inode numbers prove nothing on the temporary directory's file system")
	}
	if err := s.Binary(s.here(), replaced).Err(); !errors.Is(err, ErrMismatch) || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("another inode: Err = %v", err)
	}
	nameless := newStore(t, Config{})
	if err := nameless.Binary(Origin{}, replaced).Err(); err != nil {
		t.Errorf("another inode, on no known host: %v", err)
	}
	nameless.wantWarning(t, "names no host")
	if err := nameless.Binary(Origin{}, File{Path: path, Inode: stat.Ino + 1, MappedBy: 1}).Err(); !errors.Is(err, ErrMismatch) {
		t.Errorf("another inode and newer than the recording, on no known host: Err = %v", err)
	}
	if now, ok := generation(int(f.Fd())); ok {
		same.Generation = uint64(now) + 1
		if err := s.Binary(s.here(), same).Err(); !errors.Is(err, ErrMismatch) {
			t.Errorf("a reused inode number: Err = %v", err)
		}
	}
}

func TestUntrustedPaths(t *testing.T) {
	lib, dir := cLibrary(t), t.TempDir()
	root, outside := filepath.Join(dir, "root"), copyTo(filepath.Join(dir, "outside"), lib)
	copyTo(filepath.Join(root, "usr/lib/inside"), lib)
	check(os.Symlink("/usr/lib", filepath.Join(root, "lib")))
	check(os.Symlink(outside, filepath.Join(root, "absolute")))
	check(os.Symlink("../outside", filepath.Join(root, "relative")))
	check(os.Symlink("loop", filepath.Join(root, "loop")))
	check(unix.Mkfifo(filepath.Join(root, "fifo"), 0o600))

	s := newStore(t, Config{Symfs: root})
	for path, found := range map[string]bool{
		"/lib/inside": true, "/../../lib/../lib/inside": true,
		"/../outside": false, outside: false, "/absolute": false, "/relative": false, "/loop": false, "/fifo": false, "/usr": false, "": false,
	} {
		if err := s.open(path).Err(); (err == nil) != found {
			t.Errorf("%q: Err = %v", path, err)
		}
	}
	for _, path := range []string{filepath.Join(root, "fifo"), "//anon", "[heap]", "testdata/prog.c"} {
		if newStore(t, Config{}).open(path).Err() == nil {
			t.Errorf("%q has names", path)
		}
	}
}

func TestUnusableConfig(t *testing.T) {
	for flag, config := range map[string]Config{
		"--symfs":       {Symfs: "testdata/none"},
		"--guestmount":  {Guestmount: "testdata/prog.c"},
		"--kallsyms":    {Kallsyms: "testdata"},
		"--vmlinux":     {Vmlinux: "testdata/prog.c"},
		"--buildid-dir": {BuildIDDir: "testdata/prog.c"},
	} {
		if _, err := NewStore(config); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: error = %v", flag, err)
		}
	}
}

func TestKallsymsFromPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	check(unix.Mkfifo(path, 0o600))
	go write(path, []byte(bootA))
	s := newStore(t, Config{Kallsyms: path})
	for _, text := range []uint64{textA, textB} {
		if got := s.Kernel(Origin{}, coreAt(text)).Symbol(text+0x1000, nil); got != "schedule" {
			t.Errorf("Symbol = %q", got)
		}
	}
}

func TestManyBinariesKeepFewFilesOpen(t *testing.T) {
	lib, dir := cLibrary(t, "-Wl,--build-id=none"), t.TempDir()
	openFiles := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	before := openFiles()
	s := newStore(t, Config{Inline: true})
	var all []*Binary
	for i := range 200 {
		all = append(all, s.open(copyTo(fmt.Sprint(dir, "/", i), lib)))
		check(all[i].Err())
	}
	if n := openFiles() - before; n > maxOpenFiles {
		t.Errorf("%d files are open", n)
	}
	wantInlined(t, all[0], lib)

	copyTo(dir+"/1", cxxProgram(t))
	if frames := all[1].Frames(offsetOf(lib, "hidden"), nil); len(frames) != 1 || frames[0].Line != 0 {
		t.Errorf("frames from a file that has changed: %v", frames)
	}
	s.wantWarning(t, "changed")
	if s.Close(); openFiles() > before {
		t.Error("Close left files open")
	}
}

func TestBinariesAreSharedByBuildID(t *testing.T) {
	lib := cLibrary(t, "-Wl,--build-id=md5")
	s := newStore(t, Config{})
	first, second := s.open(lib), s.Binary(Origin{Hostname: "there"}, File{Path: "/elsewhere", BuildID: idOf(lib) + "00000000"})
	if first.Err() != nil || second.Err() != nil || first.image != second.image {
		t.Errorf("not shared: %v, %v", first.Err(), second.Err())
	}
}

func TestVDSO(t *testing.T) {
	own := vdso.Own()
	if own == nil {
		t.Skip("this process has no vDSO")
	}
	saved := write(filepath.Join(t.TempDir(), "vdso"), own)
	id, offset := idOf(saved), offsetOf(saved, "gettimeofday")
	here := newStore(t, Config{}).here()
	for _, c := range []struct {
		name   string
		origin Origin
		file   File
		want   string
	}{
		{"same build-id", Origin{Hostname: "there"}, File{BuildID: id}, vdso.Name},
		{"other build-id", here, File{BuildID: otherID}, ""},
		{"same machine", here, File{Start: loadedAt}, vdso.Name},
		{"32-bit process", here, File{Start: 0xf7f00000, BuildID: id}, ""},
		{"other machine", Origin{Hostname: "there", Release: here.Release}, File{}, ""},
		{"other kernel", Origin{Hostname: here.Hostname, Release: here.Release, KernelBuildID: otherID}, File{}, ""},
		{"saved", Origin{Dir: filepath.Dir(saved)}, File{}, saved},
		{"guest", Origin{Hostname: here.Hostname, Release: here.Release, Dir: filepath.Dir(saved), MachinePID: 7}, File{}, ""},
	} {
		c.file.Path = vdso.Name
		b := newStore(t, Config{}).Binary(c.origin, c.file)
		if b.Path() != c.want || strings.Contains(b.Symbol(offset), "gettimeofday") != (c.want != "") {
			t.Errorf("%s: used %q and found %q (%v)", c.name, b.Path(), b.Symbol(offset), b.Err())
		}
	}
}

func TestStripped(t *testing.T) {
	b := newStore(t, Config{}).open(testenv.Corpus(t, "recorded", "rootfs", "bin", "busybox"))
	if code, addr := b.Section(".text"); !errors.Is(b.Err(), ErrStripped) || len(code) == 0 || addr == 0 {
		t.Errorf("Err = %v, and .text has %d bytes at %#x", b.Err(), len(code), addr)
	}
}
