package synth

import (
	"bytes"
	"errors"

	"github.com/perfpipe/perfpipe/internal/flow"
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
