package writer

import (
	"errors"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// maxOmissions is above the number of features, and of BPF programs too large for a record.
const maxOmissions = 1 << 10

// NewPipe starts a recording in pipe mode. What has been written is passed on
// to dst at every FINISHED_INIT and FINISHED_ROUND.
func NewPipe(dst io.Writer, s *perfdata.Session, o Options) (*Writer, error) {
	w := newWriter(dst, s, o)
	records, omitted, err := container.PipeRecords(w.session)
	if err != nil {
		return nil, errors.Join(err, w.out.close())
	}
	if len(s.Events) == 1 { // only a sole event's ids may be left out
		var sent perfdata.Session
		if _ = sent.Apply(records[0]); len(sent.Events[0].IDs) < len(s.Events[0].IDs) { // its attr is well formed
			w.sentIDs, _ = sent.Decoder() // one event always has one
		}
	}
	w.out.plain(append([]byte(container.Magic), perfdata.NewWords(container.PipeHeaderSize)...))
	w.send(records, omitted)
	return w, nil
}

func (w *Writer) send(records []perfdata.Record, omitted []container.Omission) {
	for _, r := range records {
		w.out.plain(r)
	}
	for _, o := range omitted {
		if len(w.omitted) < maxOmissions && !slices.Contains(w.omitted, Omission(o)) {
			w.omitted = append(w.omitted, Omission(o))
		}
	}
}

// sendChecked sends what perf can take of a tool record that it could abort on,
// by the same rules as for the header. It reports false for any other record.
func (w *Writer) sendChecked(r perfdata.Record) (sent bool, err error) {
	switch r.Type() {
	case perfdata.TypeAttr:
		w.sentIDs = nil
	case perfdata.TypeIDIndex:
		if w.sentIDs != nil { // perf aborts on an id that it has not been sent
			entries := slices.DeleteFunc(r.IDIndex(), func(e perfdata.IDEntry) bool { return w.sentIDs.EventByID(e.ID) < 0 })
			w.send(perfdata.IDIndexRecords(entries), nil)
			return true, nil
		}
	case perfdata.TypeTracingData:
		if len(w.session.Features[perfdata.FeatureTracingData]) > 0 {
			w.send(nil, []container.Omission{{What: "a second TRACING_DATA (perf aborts on it)"}})
		} else if err = w.session.Apply(r); err == nil {
			w.send([]perfdata.Record{container.TracingRecord(r[r.Size():])}, nil)
		}
		return true, err
	case perfdata.TypeFeature:
		f, section := container.FeatureOf(r)
		if f == perfdata.FeatureNrCPUs || f == perfdata.FeatureArch { // others depend on these
			err = w.session.Apply(r)
		}
		if len(section) > 0 { // the end marker has been sent
			w.send(container.FeatureRecords(w.session, f, section))
		}
		return true, err
	default:
	}
	return false, nil
}

// An Omission is a part of a session that the pipe format cannot carry.
type Omission struct {
	What string
	// Routine is set for what perf also leaves out of every pipe, and no
	// sample depends on: the cache topology, for one.
	Routine bool
}

// Omitted lists the parts of the session that a pipe could not carry. Header
// records given to Write can add to it.
func (w *Writer) Omitted() []Omission { return w.omitted }
