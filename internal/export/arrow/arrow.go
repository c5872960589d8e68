// Package arrow writes a table as an Arrow IPC file or stream, with
// dictionary-encoded strings.
//
// The Arrow library encodes the schema. Batches go out straight from the
// table's buffers: the library's writer compares each whole dictionary with the
// last at every batch, and cannot write a file whose dictionaries grow.
package arrow

import (
	"bufio"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// Options choose the form of the output.
type Options struct {
	// File selects the IPC file format, which needs no seeking. Its dictionaries
	// come last, when they are final, which the format allows. In a stream, each
	// batch is passed on at once, behind the additions that it needs.
	File bool
	// Compress compresses every buffer with zstd.
	Compress bool
}

// A Writer is a table.Writer.
type Writer struct {
	Options
	out    *bufio.Writer // its first error sticks
	offset int64
	body   body

	schema       []byte          // its message's flatbuffer
	strings      []*table.Column // by dictionary id
	sent         []int           // how many of each one's strings are out; -1 before the first message
	dictionaries []block
	batches      []block
}

// New returns a writer to w.
func New(w io.Writer, o Options) (*Writer, error) {
	writer := &Writer{Options: o, out: bufio.NewWriterSize(w, 16<<10)}
	var err error
	if o.Compress {
		writer.body.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	}
	return writer, err
}

func (w *Writer) start(t *table.Table) (err error) {
	if w.schema != nil {
		return nil
	}
	if w.schema, err = schemaMessage(t); err != nil {
		return err
	}
	w.findStrings(t.Columns)
	if w.File {
		w.put([]byte(magic + "\x00\x00"))
	}
	w.body.reset()
	w.putMessage(w.schema)
	return nil
}

// findStrings numbers the dictionaries as the library does in the schema: depth first.
func (w *Writer) findStrings(columns []*table.Column) {
	for _, c := range columns {
		if c.Kind == table.String {
			w.strings, w.sent = append(w.strings, c), append(w.sent, -1)
		}
		w.findStrings(c.Children)
	}
}

// Write writes the table's rows as one record batch.
func (w *Writer) Write(t *table.Table) error {
	err := w.start(t)
	if err == nil && !w.File {
		err = w.putDictionaries()
	}
	if err != nil {
		return err
	}
	w.body.reset()
	w.body.addColumns(t.Columns)
	if block := w.putMessage(w.body.batchMessage(t.Rows())); w.File {
		w.batches = append(w.batches, block)
	}
	return w.out.Flush()
}

// Close ends the stream, or writes the file's dictionaries and footer.
func (w *Writer) Close(t *table.Table) error {
	err := w.start(t)
	if err == nil && w.File {
		err = w.putDictionaries()
	}
	if err != nil {
		return err
	}
	w.put(prefix(0))
	if w.File {
		w.put(trailer(w.schema, w.dictionaries, w.batches))
	}
	return w.out.Flush()
}

// putDictionaries writes the strings that are not out yet.
func (w *Writer) putDictionaries() error {
	for id, c := range w.strings {
		sent := w.sent[id]
		if sent == len(c.Dictionary) {
			continue
		}
		added := c.Dictionary[max(sent, 0):]
		w.body.reset()
		if err := w.body.addStrings(added); err != nil {
			return err
		}
		if block := w.putMessage(w.body.dictionaryMessage(id, len(added), sent > 0)); w.File {
			w.dictionaries = append(w.dictionaries, block)
		}
		w.sent[id] = len(c.Dictionary)
	}
	return nil
}

// putMessage writes a message's flatbuffer, and then the body.
func (w *Writer) putMessage(flatbuffer []byte) block {
	start := w.offset
	w.put(prefix(padded(len(flatbuffer))))
	w.putPadded(flatbuffer)
	bodyStart := w.offset
	for _, buffer := range w.body.buffers {
		w.putPadded(buffer)
	}
	return block{offset: start, metadata: int32(bodyStart - start), body: w.offset - bodyStart}
}

var zeros [alignment]byte

func (w *Writer) putPadded(p []byte) {
	w.put(p)
	w.put(zeros[:padded(len(p))-len(p)])
}

func (w *Writer) put(p []byte) {
	_, _ = w.out.Write(p) // Flush reports the error
	w.offset += int64(len(p))
}
