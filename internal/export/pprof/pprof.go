// Package pprof sums samples into one self-contained, symbolized pprof profile.
//
// The tables (mappings, locations, functions) are built and encoded by
// github.com/google/pprof/profile. The samples, of which there may be millions,
// are kept already encoded and appended to that message, which protobuf allows.
package pprof

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/klauspost/pgzip"

	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Writer is a resolve.Sink. It writes nothing before Close.
type Writer struct {
	out     io.Writer
	catalog resolve.Catalog
	sums    sums
	tasks   tasks

	eventSamples, objectSamples []uint64
	// The span of the samples: on the wall clock, and on the recordings' own.
	wall, span interval
}

type interval struct{ first, last int64 }

func (v *interval) add(t int64) { v.first, v.last = min(v.first, t), max(v.last, t) }

// New returns a writer of a gzipped profile to out.
func New(out io.Writer) *Writer {
	empty := interval{math.MaxInt64, math.MinInt64}
	return &Writer{out: out, sums: newSums(), tasks: tasks{index: map[task]int32{}}, wall: empty, span: empty}
}

// Write adds a batch to the sums.
func (w *Writer) Write(b *resolve.Batch) error {
	w.catalog = b.Catalog
	if seen := w.tasks.recordings; len(seen) == 0 || seen[len(seen)-1] != b.Recording {
		w.tasks.recordings = append(w.tasks.recordings, b.Recording)
	}
	w.eventSamples = append(w.eventSamples, make([]uint64, len(w.catalog.Events)-len(w.eventSamples))...)
	w.objectSamples = append(w.objectSamples, make([]uint64, len(w.catalog.Objects)-len(w.objectSamples))...)
	for i := range b.Samples {
		s := &b.Samples[i]
		w.sums.add(w.tasks.id(s), b.Stack(s), s.Period)
		w.eventSamples[s.Event]++
		if object := w.catalog.Locations[s.Leaf].Object; object != resolve.None {
			w.objectSamples[object]++
		}
		if s.Fields.Has(perfdata.SampleTime) {
			if w.span.add(int64(s.Time)); b.Recording.HasClock {
				w.wall.add(int64(s.Time + b.Recording.Clock.Wall - b.Recording.Clock.Time))
			}
		}
	}
	return w.sums.spill.err
}

// Close writes the profile.
func (w *Writer) Close() error {
	p, columns := w.tables()
	var tables bytes.Buffer
	if err := p.WriteUncompressed(&tables); err != nil {
		return err
	}
	z, err := pgzip.NewWriterLevel(w.out, pgzip.BestSpeed)
	if err != nil {
		return err
	}
	labels, strings := w.tasks.encode(&w.catalog, countStrings(tables.Bytes()))
	if _, err = z.Write(append(tables.Bytes(), strings...)); err == nil {
		err = w.writeSamples(z, labels, columns, len(p.SampleType))
	}
	if closeErr := z.Close(); !errors.Is(closeErr, err) {
		err = errors.Join(err, closeErr)
	}
	return err
}
