package damage

import (
	"bytes"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/deferred"
	"github.com/perfpipe/perfpipe/internal/export/arrow"
	"github.com/perfpipe/perfpipe/internal/export/pprof"
	"github.com/perfpipe/perfpipe/internal/export/table"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/synth"
)

// convert resolves an input into sink, with the binaries under root and no others.
func convert(t testing.TB, in resolve.Input, root string, sink resolve.Sink) {
	t.Helper()
	store, err := symbol.NewStore(symbol.Config{Symfs: root, BuildIDDir: root})
	must(t, err)
	defer store.Close()
	resolver := resolve.New(store, sink)
	defer resolver.Abort()
	in.Source, err = deferred.Fold(in.Source, &synth.Report{})
	must(t, err)
	must(t, resolver.Resolve(in))
	must(t, resolver.Close())
}

func checkArrow(t testing.TB, m *merged, root string) {
	t.Helper()
	var out bytes.Buffer
	w, err := arrow.New(&out, arrow.Options{})
	must(t, err)
	plan := &table.Plan{Report: &synth.Report{}}
	must(t, plan.Add(m.Header, nil))
	samples, err := table.NewSamples(w, plan)
	must(t, err)
	in := resolve.Input{Source: m.source()}
	samples.Request(&in)
	convert(t, in, root, samples)
	r, err := ipc.NewReader(&out)
	must(t, err)
	defer r.Release()
	for r.Next() {
	}
	if r.Err() != nil {
		t.Fatalf("the table is not valid: %v", r.Err())
	}
}

func checkPprof(t testing.TB, m *merged, root string) {
	t.Helper()
	var out bytes.Buffer
	convert(t, resolve.Input{Source: m.source()}, root, pprof.New(&out))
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
