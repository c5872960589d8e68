package damage

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/perfpipe/perfpipe/internal/compat"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// The forms of output, each of which perf reads in its own way.
const (
	formFile = iota
	formPipe
	formCompressed
	forms
)

// perfMustRead has stock perf go through every record of what perfmerge makes
// of m. Some damage cannot be told from the work of a newer perf, so --compat
// is used if, and only if, perfmerge would suggest it.
func perfMustRead(t *testing.T, dir string, m *merged, form int) {
	t.Helper()
	report := &synth.Report{}
	must(t, flow.Each(compat.Watch(m.source(), report), func([]perfdata.Timed) error { return nil }))
	if len(report.Notes) > 0 {
		var err error
		m, err = m.downgraded()
		must(t, err)
	}
	path := filepath.Join(dir, "perf.data")
	must(t, os.WriteFile(path, checkOutput(t, m, form == formPipe, writer.Options{Compress: form == formCompressed}), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // perf can spin for ever
	defer cancel()
	cmd := exec.CommandContext(ctx, testenv.Tool(t, "perf"), "--buildid-dir", dir, "script", "-G", "-F", "event", "--symfs", dir, "-i", path)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("after %q, perf: %v: %s", m.damage, err, stderr.Bytes())
	}
}

func TestPerfReadsWhatWasSaved(t *testing.T) {
	testenv.Tool(t, "perf")
	eachVictim(t, func(t *testing.T, v *victim) {
		dir := t.TempDir()
		v.eachPlace(t, 30, func(rng *rand.Rand, at int) {
			data := v.data[:at]
			if rng.IntN(6) > 0 {
				data, _ = v.corrupt(rng, at)
			}
			if m, err := v.read(t, data); err == nil {
				perfMustRead(t, dir, m, rng.IntN(forms))
			}
		})
	})
}

// Each of these has made perf abort or crash on an output.
func TestPerfReadsWhatWasSavedFromRareDamage(t *testing.T) {
	testenv.Tool(t, "perf")
	put := func(offset int, b ...byte) func([]byte) { return func(r []byte) { copy(r[offset:], b) } }
	const group, tracepoint = asPipe + "group-6.1.data", asPipe + "big-endian/tp.data"
	const attr, section = perfdata.HeaderSize, perfdata.HeaderSize + 8
	for name, c := range map[string]struct {
		victim  string
		kind    perfdata.Type
		feature perfdata.Feature
		change  func(record []byte)
		seen    bool // as damage
	}{
		"a group's event is lost":      {group, perfdata.TypeAttr, 0, put(attr+4, 1), true},
		"counts without ids":           {group, perfdata.TypeAttr, 0, func(r []byte) { r[attr+32] &^= byte(perfdata.ReadID) }, true},
		"a wild tracepoint number":     {tracepoint, perfdata.TypeAttr, 0, put(attr+8+3, 0xff), true},
		"an attr of an unknown type":   {tracepoint, perfdata.TypeAttr, 0, put(1, 1), true},
		"a feature of an unknown type": {tracepoint, perfdata.TypeFeature, perfdata.FeatureHostname, put(1, 1), false},
		"too many CPUs":                {group, perfdata.TypeFeature, perfdata.FeatureNrCPUs, put(section, 0xff), false},
		"a node with no list of CPUs":  {group, perfdata.TypeFeature, perfdata.FeatureNUMATopology, put(section+28, 'x'), false},
		"a node's list has no end":     {group, perfdata.TypeFeature, perfdata.FeatureNUMATopology, put(section+24, 0), true},
		"an unknown memory topology":   {group, perfdata.TypeFeature, perfdata.FeatureMemTopology, put(section, 9), false},
		"a format has no name":         {tracepoint, perfdata.TypeTracingData, 0, func(r []byte) { r[bytes.Index(r, []byte("sched_switch"))] = '(' }, true},
		"a garbled field":              {tracepoint, perfdata.TypeTracingData, 0, func(r []byte) { r[bytes.Index(r, []byte("prev_pid"))] = 0x80 }, true},
		"an open quote":                {tracepoint, perfdata.TypeTracingData, 0, func(r []byte) { r[bytes.Index(r, []byte(`"R"`))] = ' ' }, true},
		"namespaces become a symbol":   {asPipe + "big-endian/file.data", perfdata.TypeNamespaces, 0, put(0, byte(perfdata.TypeKsymbol)), true},
		"a garbled mode":               {group, perfdata.TypeMmap2, 0, put(4, 0xa1, 0x0e), true},
		"an empty range of CPUs":       {group, perfdata.TypeCPUMap, 0, put(8, 2, 0, 0, 0, 9, 0, 1, 0), true},
		"an unknown kind of CPU map":   {group, perfdata.TypeCPUMap, 0, put(8, 7), false},
		"a name becomes an AUX trace":  {group, perfdata.TypeEventUpdate, 0, put(0, byte(perfdata.TypeAuxtraceInfo)), false},
		"too long a build-id":          {group, perfdata.TypeMmap2, 0, func(r []byte) { r[5], r[40] = r[5]|0x40, 0xff }, true},
		"a wild CPU":                   {tracepoint, perfdata.TypeSample, 0, put(43, 0x70), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v, changed := newVictim(t, c.victim), false
			walk(v.data[v.start:v.end], v.order(), func(kind perfdata.Type, r []byte) {
				if !changed && kind == c.kind && (c.feature == 0 || r[perfdata.HeaderSize] == byte(c.feature)) {
					c.change(r)
					changed = true
				}
			})
			m, err := v.read(t, v.data)
			must(t, err)
			if !changed || c.seen != (len(m.damage) > 0) {
				t.Fatalf("changed: %v; damage: %q", changed, m.damage)
			}
			for form := range forms {
				perfMustRead(t, t.TempDir(), m, form)
			}
		})
	}
}
