package buildid

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func add(t *testing.T, c Cache, id, name string, kind Kind, content string) {
	t.Helper()
	if err := c.Add(id, name, kind, strings.NewReader(content)); err != nil {
		t.Error(err)
	}
}

func wantContent(t *testing.T, c Cache, id string, kind Kind, want string) {
	t.Helper()
	path, _ := c.Find(id, kind)
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("the %s of %s is %q (%v), want %q", kind, id, got, err, want)
	}
}

func filesIn(t *testing.T, dir string) (files []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files = append(files, filepath.ToSlash(path[len(dir):]))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestAddAndFind(t *testing.T) {
	c := Cache{Dir: filepath.Join(t.TempDir(), "new")}
	add(t, c, someID, "/boot/vmlinux", ELF, "old")
	add(t, c, someID, "/boot/vmlinux", ELF, "image")
	add(t, c, someID, "/elsewhere", Debug, "debug")
	add(t, c, someID, kernelName, Kallsyms, "symbols")
	for kind, want := range map[Kind]string{ELF: "image", Debug: "debug", Kallsyms: "symbols", VDSO: ""} {
		wantContent(t, c, strings.ToUpper(someID), kind, want)
		wantContent(t, c, otherID, kind, "")
	}
	if files := filesIn(t, c.Dir); len(files) != 3 {
		t.Errorf("the cache holds %q", files)
	}
}

func TestPaddedAndCutIDs(t *testing.T) {
	short, long := someID[:32], someID+"aabb"
	for _, ids := range [][2]string{{short, padded(short)}, {padded(short), short}, {long, someID}, {someID, long}} {
		c := Cache{Dir: t.TempDir()}
		add(t, c, ids[0], "/a", ELF, "a")
		wantContent(t, c, ids[1], ELF, "a")
	}
}

func TestFailedAddLeavesNoFile(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	for name, err := range map[string]error{
		"read error":  c.Add(someID, "/a", ELF, iotest.ErrReader(errors.New("broken"))),
		"other build": c.Add(someID, "/a", ELF, bytes.NewReader(executable(otherID))),
		"bad id":      c.Add("../../x", "/a", ELF, strings.NewReader("a")),
		"bad kind":    c.Add(someID, "/a", "../x", strings.NewReader("a")),
		"no cache":    Cache{}.Add(someID, "/a", ELF, strings.NewReader("a")),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if files := filesIn(t, c.Dir); len(files) > 0 {
		t.Errorf("the cache holds %q", files)
	}
}

func TestNamesStayInside(t *testing.T) {
	for _, name := range []string{"../../x", "/../x", "", "/", "/.build-id/01"} {
		parent := t.TempDir()
		c := Cache{Dir: filepath.Join(parent, "a", "cache")}
		add(t, c, someID, name, ELF, "a")
		wantContent(t, c, someID, ELF, "a")
		if files := filesIn(t, parent); len(files) != 1 || !strings.HasPrefix(files[0], "/a/cache/") {
			t.Errorf("%q made %q", name, files)
		}
	}
}

func TestConcurrentAdds(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			add(t, c, someID, "/a", ELF, "whole")
			wantContent(t, c, someID, ELF, "whole")
		})
	}
	group.Wait()
}

func TestDefaultDir(t *testing.T) {
	t.Setenv("PERF_BUILDID_DIR", "/set")
	if got := DefaultDir(); got != "/set" {
		t.Errorf("got %q", got)
	}
	t.Setenv("PERF_BUILDID_DIR", "")
	if got := DefaultDir(); filepath.Base(got) != ".debug" {
		t.Errorf("got %q", got)
	}
}
