// Package compat makes a recording readable by perf 6.1, which refuses a larger
// attr than its own and aborts on a record type that it does not know.
//
// No sample is dropped. What is, is listed.
package compat

import (
	"errors"
	"fmt"
	"io"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/deferred"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

type downgrader struct {
	src     flow.Source
	report  flow.Reporter
	session *perfdata.Session // as it goes out
	header  *flow.Header      // as it comes in
	events  []event           // parallel to header.Events
	dropped tally

	rewrites bool // the samples of some event may need it
	records  recordJudge
	sample   perfdata.Sample
	storage  []byte // of the rewritten samples that were handed out last
}

// Downgrade returns src as perf 6.1 can read it. At its end it tells report what was dropped.
func Downgrade(src flow.Source, report flow.Reporter) (flow.Source, error) {
	src, err := deferred.Fold(src, report)
	if err != nil {
		return nil, err
	}
	header, err := flow.NewHeader(src.Session())
	if err != nil {
		return nil, err
	}
	d := &downgrader{src: src, report: report, session: src.Session().Clone(), header: header, records: newRecordJudge(header.Session)}
	for i := range d.session.Events {
		d.session.Events[i].Attr = d.addEvent(i)
	}
	for bit := range container.FeatureBits {
		f := perfdata.Feature(bit)
		if section, ok := d.session.Features[f]; ok {
			if d.session.Features[f], ok = d.feature(f, section); !ok {
				delete(d.session.Features, f)
			}
		}
	}
	return d, nil
}

func (d *downgrader) Session() *perfdata.Session { return d.session }

func (d *downgrader) Next() ([]perfdata.Timed, error) {
	for {
		records, err := d.src.Next()
		if errors.Is(err, io.EOF) {
			d.dropped.tell(d.report)
		}
		if err != nil {
			return nil, err
		}
		kept := records[:0]
		d.storage = d.storage[:0]
		for _, t := range records {
			if t.Record, err = d.record(t.Record); err != nil {
				return nil, err
			} else if t.Record != nil {
				kept = append(kept, t)
			}
		}
		if len(kept) > 0 {
			return kept, nil
		}
	}
}

// record returns what stands for r in the output, if anything.
func (d *downgrader) record(r perfdata.Record) (perfdata.Record, error) {
	t, refused := r.Type(), d.records.refused(r)
	switch {
	case t == perfdata.TypeSample && d.rewrites:
		return d.rewrite(r)
	case t == perfdata.TypeAttr:
		if err := d.header.Follow(r); err != nil {
			return nil, err
		}
		last := len(d.header.Events) - 1
		attr := d.addEvent(last)
		ids := perfdata.NewWords(d.header.Events[last].IDs...)
		return perfdata.NewRecord(t, 0, append(attr.Append(nil, attr.Size()), ids[:min(len(ids), maxIDBytes)]...)), nil
	case t == perfdata.TypeFeature:
		return d.featureRecord(r), nil
	case refused:
		d.dropped.add(part{record: t})
		return nil, nil
	}
	return r, nil
}

// maxIDBytes is the room for ids behind an attr of perf 6.1's size.
const maxIDBytes = perfdata.MaxRecordSize - perfdata.HeaderSize - attrSize

// A part is one kind of thing that is dropped: a type of record, or else what text says.
type part struct {
	record perfdata.Type
	text   string
	unit   string // what is counted, if anything
}

// A tally keeps its parts in the order in which they came up.
type tally struct {
	parts  []part
	counts map[part]uint64
}

func (t *tally) add(p part) {
	if t.counts == nil {
		t.counts = map[part]uint64{}
	}
	if t.counts[p]++; t.counts[p] == 1 {
		t.parts = append(t.parts, p)
	}
}

func (t *tally) tell(report flow.Reporter) {
	lines := []string{}
	for _, p := range t.parts {
		line := p.text
		if p.record != 0 {
			line = fmt.Sprintf("%d records of type %d", t.counts[p], p.record)
			if p.record.Known() {
				line += fmt.Sprintf(" (%v)", p.record)
			}
		} else if p.unit != "" {
			line += fmt.Sprintf(", in %d %s", t.counts[p], p.unit)
		}
		lines = append(lines, line)
		report.Warnf("--compat dropped %s", line)
	}
	if report.Stat("compat_dropped", lines); len(lines) == 0 {
		report.Notef("--compat dropped nothing")
	}
}
