package compat

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A watcher passes a source on unchanged.
type watcher struct {
	flow.Source
	report  flow.Reporter
	records recordJudge
	told    bool
}

// Watch returns src as it is, and suggests --compat if perf 6.1 could not read that.
func Watch(src flow.Source, report flow.Reporter) flow.Source {
	w := &watcher{Source: src, report: report, records: newRecordJudge(src.Session())}
	isNewer := func(e perfdata.Event) bool { return older(e.Attr) != e.Attr }
	if s := src.Session(); slices.ContainsFunc(s.Events, isNewer) || hasNewerPrograms(s.Features[perfdata.FeatureBPFProgInfo]) {
		w.tell()
	}
	return w
}

func (w *watcher) Next() ([]perfdata.Timed, error) {
	records, err := w.Source.Next()
	for i := 0; i < len(records) && !w.told; i++ {
		if r := records[i].Record; r.Type() != perfdata.TypeSample && w.records.refused(r) {
			w.tell()
		}
	}
	return records, err
}

func (w *watcher) tell() {
	w.told = true
	w.report.Notef("the output holds attrs or records that perf 6.1 does not know; --compat makes it readable there")
}
