package framing_test

import (
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func checkerFor(t *testing.T, attrs ...perfdata.Attr) *framing.Checker {
	t.Helper()
	c, err := framing.New(synth.New(attrs...).Header)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASizeThatTakesInTheNextRecordIsRefused(t *testing.T) {
	r := synth.New()
	r.Sample(1, 1, 0x10)
	r.Comm(2, 1, "name")
	r.Mmap(3, 1, 0, 1, "/path")
	r.Sideband(perfdata.Stamp{}, (&perfdata.Task{}).Record())
	r.Add(0, perfdata.NewRecord(perfdata.TypeTimeConv, 0, make([]byte, 48)))
	r.Add(0, perfdata.IDIndexRecords([]perfdata.IDEntry{{ID: 1}})[0])
	d := checkerFor(t)
	for _, timed := range r.Records {
		with := func(excess []byte) bool {
			_, ok := d.Check(perfdata.NewRecord(timed.Record.Type(), 0, slices.Concat([]byte(timed.Record[perfdata.HeaderSize:]), excess)))
			return ok
		}
		if with(r.Records[0].Record) || !with(make([]byte, 64)) {
			t.Errorf("%v: passes with a record: %v; with padding: %v", timed.Record.Type(), with(r.Records[0].Record), with(make([]byte, 64)))
		}
	}
}
