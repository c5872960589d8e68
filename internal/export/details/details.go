// Package details reads a whole recording to describe it.
package details

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/safefile"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// Describe reads in, which is recording's records, to its end, and counts the
// selected samples. Totals.Records and Totals.Lost are left to the caller, who
// counts them anyway.
func Describe(in resolve.Input, recording *reader.Recording) (*info.Document, error) {
	model, err := machine.New(in.Session())
	if err != nil {
		return nil, err
	}
	filter, err := in.Selection.For(model)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	var totals info.Totals
	var sample perfdata.Sample
	perEvent := make([]uint64, codec.MaxEvents)
	err = flow.Each(in, func(records []perfdata.Timed) error {
		for _, t := range records {
			if t.Record.Type() != perfdata.TypeSample {
				if err := model.Apply(t); err != nil {
					return err
				}
			} else if event := model.Decoder.Sample(t.Record, &sample); event >= 0 && filter.Event(event) &&
				filter.Keeps(&sample.Stamp, sample.Fields, model.Place(t.Record.Mode(), &sample).Thread) {
				perEvent[event]++
				if totals.Samples++; totals.FirstTimeNs == 0 || sample.Time != 0 && sample.Time < totals.FirstTimeNs {
					totals.FirstTimeNs = sample.Time
				}
				totals.LastTimeNs = max(totals.LastTimeNs, sample.Time)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	d, complete := Header(model.Session, in.Labels), len(recording.Damage()) == 0
	d.Format, d.Complete, d.Totals, d.Streams = string(recording.Format), &complete, &totals, streams(recording)
	for i := range d.Events {
		d.Events[i].Samples = &perEvent[i]
	}
	return d, nil
}

// Header describes what is known of a recording without reading its records.
func Header(s *perfdata.Session, labels []resolve.Label) *info.Document {
	d := info.New(s)
	d.Labels = map[string]string{}
	for _, l := range labels {
		d.Labels[l.Key] = l.Value
	}
	return d
}

// streams lists a directory's data.N files, with what only its session.json knows.
func streams(recording *reader.Recording) []info.Stream {
	if recording.Format != reader.Directory {
		return nil
	}
	known := map[string]info.Stream{}
	if f, err := safefile.Open(filepath.Join(recording.Dir, info.FileName)); err == nil {
		defer f.Close()
		if d, err := info.Read(f); err == nil { // the reader has warned of a damaged one
			for _, s := range d.Streams {
				known[s.File] = s
			}
		}
	}
	var list []info.Stream
	for _, s := range recording.Streams[1:] {
		entry := known[filepath.Base(s.Name())]
		entry.File = filepath.Base(s.Name())
		if stat, err := os.Stat(s.Name()); err == nil {
			entry.Bytes = stat.Size()
		}
		list = append(list, entry)
	}
	return list
}
