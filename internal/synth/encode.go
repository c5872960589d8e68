package synth

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// Pipe encodes the recording in pipe mode.
func (r *Recording) Pipe(o writer.Options) []byte {
	var b bytes.Buffer
	w, err := writer.NewPipe(&b, r.Header, o)
	if err != nil {
		panic(err)
	}
	r.writeTo(w)
	return b.Bytes()
}

// File encodes the recording in file mode.
func (r *Recording) File(o writer.Options) []byte {
	var b Buffer
	r.writeTo(writer.NewFile(&b, r.Header, o))
	return b.Bytes()
}

func (r *Recording) writeTo(w *writer.Writer) {
	if err := errors.Join(w.Write(r.Records...), w.Close()); err != nil {
		panic(err)
	}
}

// A Buffer is a writer.File in memory.
type Buffer struct{ bytes.Buffer }

// WriteAt overwrites bytes that have been written.
func (b *Buffer) WriteAt(p []byte, offset int64) (int, error) {
	return copy(b.Bytes()[offset:], p), nil
}

// Reopenable returns encoded perf.data as a recording that can be opened any number of times.
func Reopenable(name string, data []byte) flow.Recording {
	return flow.Recording{Name: name, Open: func(bool) (*flow.Reading, error) {
		r, err := reader.New(name, bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		src := merged{ordered.New(r.Streams), r.Session}
		return &flow.Reading{Source: src, Close: func() { _, _ = src.Close(), r.Close() }}, nil
	}}
}

type merged struct {
	*ordered.Merger
	session *perfdata.Session
}

func (m merged) Session() *perfdata.Session { return m.session }

// PayloadSize returns how many bytes follow r outside its stated size.
func PayloadSize(r perfdata.Record) int {
	switch body := r[perfdata.HeaderSize:]; r.Type() {
	case perfdata.TypeTracingData:
		return int(binary.LittleEndian.Uint32(body))
	case perfdata.TypeAuxtrace:
		return int(binary.LittleEndian.Uint64(body))
	}
	return 0
}

// WellFormed reports whether a reader would accept r in a recording of session s.
func WellFormed(s *perfdata.Session, r perfdata.Record) bool {
	checker, err := framing.New(s)
	if err != nil {
		return false
	}
	_, ok := checker.Check(r)
	return ok
}

// Auxtrace returns an AUXTRACE record followed by its payload.
func Auxtrace(payload []byte) perfdata.Record {
	return append(perfdata.NewRecord(perfdata.TypeAuxtrace, 0, perfdata.NewWords(uint64(len(payload)), 0, 0, 0, 0)), payload...)
}
