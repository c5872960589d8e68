package damage

import (
	"bytes"
	"io"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/export/arrow"
	"github.com/perfpipe/perfpipe/internal/export/pprof"
	"github.com/perfpipe/perfpipe/internal/export/table"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

// convert resolves m into sink, with the binaries under root and no others.
func convert(t testing.TB, m *merged, root string, sink resolve.Sink) {
	t.Helper()
	store, err := symbol.NewStore(symbol.Config{Symfs: root, BuildIDDir: root})
	must(t, err)
	defer store.Close()
	resolver := resolve.New(store, sink)
	defer resolver.Abort()
	must(t, resolver.Resolve(resolve.Input{Source: m.source(), Name: "input"}))
	must(t, resolver.Close())
}

func checkArrow(t testing.TB, m *merged, root string) {
	t.Helper()
	sink, err := table.NewSamples(arrow.NewStream(io.Discard), info.New(m.Header))
	must(t, err)
	convert(t, m, root, sink)
}

func checkPprof(t testing.TB, m *merged, root string) {
	t.Helper()
	var out bytes.Buffer
	convert(t, m, root, pprof.New(&out))
	if _, err := profile.Parse(&out); err != nil {
		t.Fatalf("the profile is not valid: %v", err)
	}
}

// FuzzConvert checks that whatever can be read can be converted.
func FuzzConvert(f *testing.F) {
	addSeeds(f)
	f.Setenv("DEBUGINFOD_URLS", "")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte, mode uint8) {
		if m, err := mergeBytes(data); err == nil && mode&1 == 0 {
			checkArrow(t, m, root)
		} else if err == nil {
			checkPprof(t, m, root)
		}
	})
}
