package writer

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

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
	w.omit(omitted...)
}

// sendChecked sends what perf can take of a tool record that it could abort on,
// by the same rules as for the header. It reports false for any other record.
func (w *Writer) sendChecked(r perfdata.Record) (sent bool, err error) {
	switch r.Type() {
	case perfdata.TypeAttr:
		w.sentIDs = nil
		return false, w.checkFormat(r)
	case perfdata.TypeIDIndex:
		if w.sentIDs != nil { // perf aborts on an id that it has not been sent
			entries := slices.DeleteFunc(r.IDIndex(), func(e perfdata.IDEntry) bool { return w.sentIDs.EventByID(e.ID) < 0 })
			w.send(perfdata.IDIndexRecords(entries), nil)
			return true, nil
		}
	case perfdata.TypeTracingData:
		if len(w.session.Features[perfdata.FeatureTracingData]) > 0 {
			w.omit(container.Omission{What: "TRACING_DATA that comes after the header (perf takes only one)"})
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

// checkFormat refuses a late tracepoint whose format has not been sent. perf
// crashes on its samples, and takes no further formats.
func (w *Writer) checkFormat(attr perfdata.Record) error {
	trial := perfdata.Session{Features: maps.Clone(w.session.Features)}
	if err := trial.Apply(attr); err != nil {
		return err
	}
	if container.CoverTracepoints(&trial, false) > 0 {
		return fmt.Errorf("tracepoint %d is added without its format, which the pipe format cannot carry; write to a file instead", trial.Events[0].Attr.Config)
	}
	return nil
}
