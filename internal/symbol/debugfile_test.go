package symbol

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// split returns a stripped copy of file that links to prog.debug, and that debug file.
func split(t *testing.T, file string) (stripped, debug string) {
	dir := t.TempDir()
	stripped, debug = filepath.Join(dir, "prog"), filepath.Join(dir, "prog.debug")
	testenv.Run(t, "objcopy", "--only-keep-debug", file, debug)
	testenv.Run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, file, stripped)
	return stripped, debug
}

func TestDebugFiles(t *testing.T) {
	lib := cLibrary(t)
	stripped, debug := split(t, lib)
	_, otherDebug := split(t, cLibrary(t, "-DVARIANT=2"))
	id := idOf(lib)
	for _, place := range []string{
		debugPathByID(id),
		"/.debug/.build-id/" + id[:2] + "/" + id[2:] + "/debug",
		"/lib/prog.debug",
		"/lib/.debug/prog.debug",
		"/usr/lib/debug/lib/prog.debug",
		"/usr/lib/debug/lib/prog",
	} {
		t.Run(place, func(t *testing.T) {
			root := t.TempDir()
			copyTo(root+"/lib/prog", stripped)
			copyTo(root+place, debug)
			b := newStore(t, Config{Symfs: root}).open("/lib/prog")
			if data, _ := b.Section(".debug_line"); b.Symbol(offsetOf(lib, "hidden")) != "hidden" || len(data) == 0 {
				t.Error("the debug file was not used")
			}
			wantInlined(t, newStore(t, Config{Symfs: root, Inline: true}).open("/lib/prog"), lib)

			copyTo(root+place, otherDebug)
			if frames := newStore(t, Config{Symfs: root, Inline: true}).open("/lib/prog").Frames(offsetOf(lib, "hidden"), nil); len(frames) > 0 {
				t.Errorf("another build's debug file gave %v", frames)
			}
		})
	}
}

func TestDebugLinkChecksum(t *testing.T) {
	lib := cLibrary(t, "-Wl,--build-id=none")
	stripped, debug := split(t, lib)
	wantInlined(t, newStore(t, Config{Inline: true}).open(stripped), lib)

	write(debug, append(must(os.ReadFile(debug)), 0))
	s := newStore(t, Config{})
	if got := s.open(stripped).Symbol(offsetOf(lib, "hidden")); got != "" {
		t.Errorf("Symbol = %q", got)
	}
	s.wantWarning(t, "checksum")
}

func TestWholeCopyCompletesStrippedOne(t *testing.T) {
	lib := cLibrary(t)
	stripped, _ := split(t, lib)
	cache := buildid.Cache{Dir: t.TempDir()}
	check(cache.Add(idOf(lib), lib, buildid.ELF, bytes.NewReader(must(os.ReadFile(stripped)))))
	wantInlined(t, newStore(t, Config{BuildIDDir: cache.Dir, Inline: true}).Binary(Origin{}, File{Path: lib, BuildID: idOf(lib)}), lib)
}

func TestDebugFileIsNoBinary(t *testing.T) {
	_, debug := split(t, cLibrary(t))
	if err := newStore(t, Config{}).open(debug).Err(); err == nil || !strings.Contains(err.Error(), "only debug information") {
		t.Errorf("Err = %v", err)
	}
}

func TestSupplementaryFile(t *testing.T) {
	lib := cLibrary(t)
	for _, name := range []string{"/usr/lib/debug/.dwz/common", "../shared/common"} {
		root := t.TempDir()
		common := write(filepath.Join(root, strings.TrimPrefix(name, "..")), nil)
		testenv.Run(t, "dwz", "-m", common, "-M", name, copyTo(root+"/lib/prog", lib), copyTo(root+"/lib/twin", lib))
		wantInlined(t, newStore(t, Config{Symfs: root, Inline: true}).open("/lib/prog"), lib)

		check(os.Remove(common))
		s := newStore(t, Config{Symfs: root, Inline: true})
		if found := stacks(s.open("/lib/prog"), readReference(lib), "hidden"); len(found) != 1 || found["hidden"] == nil {
			t.Errorf("without the supplement: %v", found)
		}
		s.wantWarning(t, "supplementary")
	}
}

func TestMiniDebugInfo(t *testing.T) {
	lib := cLibrary(t)
	stripped, debug := split(t, lib)
	testenv.Run(t, "objcopy", "--strip-all", "--keep-symbol=hidden", debug)
	embed := func(content []byte) string {
		var packed bytes.Buffer
		w := must(xz.NewWriter(&packed))
		must(w.Write(content))
		check(w.Close())
		out := filepath.Join(t.TempDir(), "prog")
		testenv.Run(t, "objcopy", "--add-section", ".gnu_debugdata="+write(out+".xz", packed.Bytes()), stripped, out)
		return out
	}
	b := newStore(t, Config{}).open(embed(must(os.ReadFile(debug))))
	for _, name := range []string{"hidden", "exported"} {
		if got := b.Symbol(offsetOf(lib, name)); got != name {
			t.Errorf("%s is called %q", name, got)
		}
	}

	s := newStore(t, Config{})
	if got := s.open(embed(make([]byte, 2<<20))).Symbol(offsetOf(lib, "exported")); got != "exported" {
		t.Errorf("beside a decompression bomb, exported is called %q", got)
	}
	s.wantWarning(t, "limit")
}

// serve starts a debuginfod with an empty client cache, and returns its count of requests.
func serve(t *testing.T, handler http.HandlerFunc) *atomic.Int32 {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("DEBUGINFOD_URLS", server.URL+"/")
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	return &requests
}

func TestDebuginfod(t *testing.T) {
	lib := cLibrary(t)
	stripped, debug := split(t, lib)
	id := idOf(lib)
	gone, unknown := File{Path: "/gone", BuildID: id}, File{Path: "/gone", BuildID: otherID}

	t.Run("fetches once", func(t *testing.T) {
		files := map[string]string{"/buildid/" + id + "/executable": stripped, "/buildid/" + id + "/debuginfo": debug}
		requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if file, ok := files[r.URL.Path]; ok {
				http.ServeFile(w, r, file)
			} else {
				http.NotFound(w, r)
			}
		})
		for range 2 {
			s := newStore(t, Config{Inline: true})
			wantInlined(t, s.Binary(Origin{}, gone), lib)
			if err := s.Binary(Origin{}, unknown).Err(); !errors.Is(err, ErrNotFound) || len(s.warnings) > 0 {
				t.Errorf("Err = %v, warnings = %q", err, s.warnings)
			}
		}
		if requests.Load() != 3 {
			t.Errorf("%d requests, want 3", requests.Load())
		}
	})

	for name, c := range map[string]struct{ variable, value, warning string }{
		"wrong file": {"DEBUGINFOD_MAXSIZE", "", "its build-id is"},
		"too large":  {"DEBUGINFOD_MAXSIZE", "100", "DEBUGINFOD_MAXSIZE"},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, lib) })
			t.Setenv(c.variable, c.value)
			s := newStore(t, Config{})
			if path := s.Binary(Origin{}, unknown).Path(); path != "" {
				t.Errorf("used %s", path)
			}
			s.wantWarning(t, c.warning)
			if left := must(filepath.Glob(os.Getenv("DEBUGINFOD_CACHE_PATH") + "/*/*")); len(left) > 0 {
				t.Errorf("the cache holds %q", left)
			}
		})
	}

	t.Run("stalls", func(t *testing.T) {
		requests := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		t.Setenv("DEBUGINFOD_TIMEOUT", "1")
		s := newStore(t, Config{})
		if s.Binary(Origin{}, gone).Err() == nil || s.Binary(Origin{}, unknown).Err() == nil || requests.Load() != 1 {
			t.Errorf("%d requests, want 1 and no binary", requests.Load())
		}
		s.wantWarning(t, "DEBUGINFOD_TIMEOUT")
	})
}
