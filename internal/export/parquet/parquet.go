// Package parquet writes a table as a Parquet file, compressed with zstd. It
// needs no seeking.
//
// The metadata and the encodings are github.com/parquet-go/parquet-go's. The
// pages are put together here, because the table's strings are dictionary
// indexes already, and the libraries' writers would hash every name of every
// stack again.
package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

const (
	magic = "PAR1"
	// A row group is what readers skip by its statistics, and what is held in
	// memory here. It ends with the batch that reaches either limit.
	groupRows  = 128 << 10
	groupBytes = 32 << 20
	// maxWorkers is about how many columns are worth a core of their own.
	maxWorkers = 4
)

// A Writer is a table.Writer. Each batch becomes a page of every column.
type Writer struct {
	out     *bufio.Writer // its first error sticks
	offset  int64
	workers []*pageEncoder
	chunks  []*chunk // of the row group under way
	rows    int      // in them
	footer  format.FileMetaData
}

// New returns a writer to w. createdBy is in the form "NAME version VERSION".
func New(w io.Writer, createdBy string) (*Writer, error) {
	writer := &Writer{out: bufio.NewWriterSize(w, 256<<10), footer: format.FileMetaData{Version: 2, CreatedBy: createdBy}}
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		z, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
		writer.workers = append(writer.workers, &pageEncoder{zstd: z})
	}
	return writer, nil
}

func (w *Writer) start(t *table.Table) {
	if w.chunks != nil {
		return
	}
	w.footer.Schema = append(w.footer.Schema, format.SchemaElement{Name: "schema", NumChildren: some(int32(len(t.Columns)))})
	for _, c := range t.Columns {
		w.describe(c, c.Name, leaf{})
	}
	for _, key := range slices.Sorted(maps.Keys(t.Metadata)) {
		w.footer.KeyValueMetadata = append(w.footer.KeyValueMetadata, format.KeyValue{Key: key, Value: t.Metadata[key]})
	}
	w.put([]byte(magic))
}

// Write adds the table's rows to the row group.
func (w *Writer) Write(t *table.Table) error {
	w.start(t)
	if err := w.eachChunk((*pageEncoder).addPage); err != nil {
		return err
	}
	size := 0
	for _, c := range w.chunks {
		size += len(c.pages) + len(c.dictionary.plain)
	}
	if w.rows += t.Rows(); w.rows >= groupRows || size >= groupBytes {
		return w.endGroup()
	}
	return nil
}

// eachChunk shares the chunks out among the workers. The last go first, as the
// lists, which take longest, are there.
func (w *Writer) eachChunk(work func(*pageEncoder, *chunk) error) error {
	var group sync.WaitGroup
	var taken atomic.Int64
	errs := make([]error, len(w.chunks))
	for _, worker := range w.workers {
		group.Go(func() {
			for {
				i := len(w.chunks) - int(taken.Add(1))
				if i < 0 {
					return
				}
				errs[i] = work(worker, w.chunks[i])
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (w *Writer) endGroup() error {
	if err := w.eachChunk((*pageEncoder).addDictionaryPage); err != nil {
		return err
	}
	// The ordinal matters only to encryption, and may wrap.
	group := format.RowGroup{NumRows: int64(w.rows), FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	for _, c := range w.chunks {
		meta := c.describe(w.offset)
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
		w.put(c.dictionaryPage)
		w.put(c.pages)
		c.reset()
	}
	w.footer.RowGroups, w.footer.NumRows, w.rows = append(w.footer.RowGroups, group), w.footer.NumRows+group.NumRows, 0
	return w.out.Flush()
}

// Close writes the last row group and the footer.
func (w *Writer) Close(t *table.Table) error {
	if w.start(t); w.rows > 0 {
		if err := w.endGroup(); err != nil {
			return err
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &w.footer)
	if err != nil {
		return err
	}
	w.put(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	return w.out.Flush()
}

func (w *Writer) put(p []byte) {
	_, _ = w.out.Write(p) // Flush reports the error
	w.offset += int64(len(p))
}
