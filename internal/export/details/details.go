// Package details reads a whole recording to describe it.
package details

import (
	"os"
	"path/filepath"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/safefile"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// Describe reads src, which is recording's records, to its end. Totals.Records
// and Totals.Lost are left to the caller, who counts them anyway.
func Describe(src flow.Source, recording *reader.Recording) (*info.Document, error) {
	header, err := flow.NewHeader(src.Session())
	if err != nil {
		return nil, err
	}
	var totals info.Totals
	var sample perfdata.Sample
	perEvent := make([]uint64, perfdata.MaxEvents)
	err = flow.Each(src, func(records []perfdata.Timed) error {
		for _, t := range records {
			if t.Record.Type() != perfdata.TypeSample {
				if err := header.Follow(t.Record); err != nil {
					return err
				}
			} else if event := header.Decoder.Sample(t.Record, &sample); event >= 0 {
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
	d, complete := info.New(header.Session), len(recording.Damage()) == 0
	d.Format, d.Complete, d.Totals, d.Streams = string(recording.Format), &complete, &totals, streams(recording)
	for i := range d.Events {
		d.Events[i].Samples = &perEvent[i]
	}
	return d, nil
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
