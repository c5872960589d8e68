// Package writer writes a session and its records as perf.data, in file mode
// or pipe mode, with or without zstd.
//
// Records are written as given, in order; markers are the caller's, and package
// ordered supplies them. Records that belong to the header may come at any
// point: a file takes them into its sections, and a pipe carries them. The same
// records give the same bytes on any number of cores. Writing and compressing
// run on goroutines of their own, so an error may surface some calls later,
// and at the latest from Close.
package writer

import (
	"io"
	"math"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Options configures a Writer. The zero value writes plain records.
type Options struct {
	// Compress puts the timed part of the recording in COMPRESSED records.
	Compress bool
}

// A Writer writes one recording. It is not safe for concurrent use.
type Writer struct {
	session *perfdata.Session
	out     *output
	file    *fileLayout // nil in pipe mode
	omitted []Omission
	sentIDs *perfdata.Decoder // set if a pipe could not carry all the ids

	compress    bool
	inPrologue  bool
	first, last uint64 // sample times
	closed      bool
}

func newWriter(dst io.Writer, s *perfdata.Session, o Options) *Writer {
	w := &Writer{session: s.Clone(), out: newOutput(dst), compress: o.Compress, inPrologue: true, first: math.MaxUint64}
	if o.Compress {
		w.session.Set(perfdata.FeatureCompressed, zframe.Feature())
	}
	return w
}

// Write writes records, and keeps none of their bytes.
func (w *Writer) Write(records ...perfdata.Timed) error {
	for len(records) > 0 {
		if records[0].Record.Type() == perfdata.TypeSample {
			records = records[w.writeSamples(records):]
		} else if err := w.writeOther(records[0]); err != nil {
			return err
		} else {
			records = records[1:]
		}
	}
	return w.out.err()
}

// writeSamples writes the samples that records starts with, as far as they fit one chunk.
func (w *Writer) writeSamples(records []perfdata.Timed) (n int) {
	c := w.out.roomFor(len(records[0].Record), w.compress)
	data, first, last := c.data, w.first, w.last
	for ; n < len(records); n++ {
		t := &records[n]
		if t.Record.Type() != perfdata.TypeSample || len(data)+len(t.Record) > chunkSize && n > 0 {
			break
		}
		data, first, last = append(data, t.Record...), min(first, t.Time), max(last, t.Time)
	}
	c.data, w.first, w.last, w.inPrologue = data, first, last, false
	return n
}

func (w *Writer) writeOther(t perfdata.Timed) error {
	r, kind := t.Record, t.Record.Type()
	if w.file != nil {
		if err := w.session.Apply(r); err != nil || container.InHeader(kind) {
			w.file.amended = true
			return err
		}
		if kind == perfdata.TypeAuxtrace {
			w.out.marked(r)
			return nil
		}
	}
	if w.file == nil && !kind.FromKernel() {
		if sent, err := w.sendChecked(r); sent || err != nil {
			return err
		}
	}
	if needsPadding(r) {
		r = perfdata.NewRecord(kind, r.Misc(), r[perfdata.HeaderSize:])
	}
	w.inPrologue = w.inPrologue && t.Time == 0 && kind != perfdata.TypeFinishedInit
	// perf looks for the prologue and the tool's own records without decompressing.
	w.out.add(r, w.compress && !w.inPrologue && kind.FromKernel())
	if w.file == nil && (kind == perfdata.TypeFinishedRound || kind == perfdata.TypeFinishedInit) {
		w.out.flush()
	}
	return nil
}

// needsPadding reports whether r has a misaligned size, on which the newest
// perf aborts, and would mean the same with zeros after it.
func needsPadding(r perfdata.Record) bool {
	kind := r.Type()
	return len(r)%8 != 0 && len(r) == r.Size() && len(r) < perfdata.MaxRecordSize &&
		kind.Known() && !kind.FromKernel() && kind != perfdata.TypeCompressed && kind != perfdata.TypeFeature
}

// Close finishes the recording and stops the writer's goroutines. It does not
// close the destination.
func (w *Writer) Close() error { return w.close(w.file != nil) }

// Abort stops the writer's goroutines without finishing the recording. After
// Close it does nothing, so it can be deferred.
func (w *Writer) Abort() { _ = w.close(false) }

func (w *Writer) close(finish bool) error {
	if w.closed {
		return nil
	}
	w.closed = true
	if err := w.out.close(); err != nil || !finish {
		return err
	}
	return w.finishFile()
}
