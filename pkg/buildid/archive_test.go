package buildid_test

import (
	"archive/tar"
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/buildid"
)

func TestArchiveHasTheCachesLayout(t *testing.T) {
	var b bytes.Buffer
	a := buildid.NewArchive(&b)
	for _, f := range []struct {
		name string
		kind buildid.Kind
	}{{"/../../bin/x", buildid.ELF}, {"/bin/y", buildid.ELF}, {"/bin/y", buildid.Debug}, {"vmlinux", buildid.Kallsyms}} {
		if err := a.Add("ABCDEF12", f.name, f.kind, strings.NewReader("content")); err != nil {
			t.Fatal(err)
		}
	}
	if a.Add("../x", "/bin/x", buildid.ELF, strings.NewReader("")) == nil || a.Close() != nil {
		t.Fatal("a path is taken for an id, or the archive does not close")
	}
	var got []string
	r := tar.NewReader(&b)
	for h, err := r.Next(); err == nil; h, err = r.Next() {
		got = append(got, strings.TrimSpace(h.Name+" "+h.Linkname))
	}
	want := []string{"bin/x/abcdef12/elf", ".build-id/ab/cdef12 ../../bin/x/abcdef12", "bin/x/abcdef12/debug", "[kernel.kallsyms]/abcdef12/kallsyms"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
