package reader

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/scratch"
)

const (
	bigEndianMagic = "2ELIFREP"
	sniffSize      = 512
)

// openSingle opens an input that is one sequence of bytes.
func (r *Recording) openSingle(src io.Reader) error {
	whole := seekable(src)
	if whole != nil {
		src = io.NewSectionReader(whole, 0, whole.Size())
	}
	in := bufio.NewReaderSize(src, sniffSize)
	start, err := in.Peek(container.PipeHeaderSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	if r.wrapped = isWrapped(start); r.wrapped {
		if src, err = r.unwrap(in, start); err != nil {
			return fatal(r.Name, 0, malformed("its compression is damaged: %v", err), remedyCopy)
		}
		whole, in = nil, bufio.NewReaderSize(src, sniffSize)
		start, _ = in.Peek(container.PipeHeaderSize) // too short a start is refused below
	}
	order, size := parseMagic(start)
	if order == nil {
		in = bufio.NewReaderSize(in, maxPreamble)
		start, _ = in.Peek(maxPreamble)
		n := preamble(start)
		if order, size = parseMagic(start[n:]); order == nil {
			return notARecording(r.Name, start[:min(len(start), sniffSize)], r.wrapped)
		}
		r.log.damage(r.Name, 0, malformed("%d bytes of text come before the header, from which further offsets are counted", n), remedyStderr)
		if _, _ = in.Discard(n); whole != nil { // it was just peeked at
			whole = io.NewSectionReader(whole, int64(n), whole.Size()-int64(n))
		}
	}
	if size == container.PipeHeaderSize && !startsWithoutAttrs(in, order) {
		if whole != nil {
			r.size = whole.Size()
		}
		_, _ = in.Discard(container.PipeHeaderSize) // it was just peeked at
		return r.openPipe(in, container.PipeHeaderSize, order)
	}
	if whole == nil {
		if whole, err = r.spool(in); err != nil {
			return fmt.Errorf("%s cannot be read in one pass, and has to be copied to a %w", r.Name, err)
		}
	}
	if size == container.PipeHeaderSize {
		return r.openTailPipe(whole, order)
	}
	r.Format = File
	if err := r.openFile(r.Name, whole); err != nil {
		return err
	}
	if !r.expected.single {
		r.log.damage(r.Name, -1, malformed("this is the data file of a directory, whose samples are in its data.N files"),
			"give the path of the directory")
	} else if r.unstarted() {
		return errNothingWritten(r.Name)
	}
	return nil
}

// preamble returns the length of the text that a recording's magic follows, or 0.
func preamble(start []byte) int {
	for _, magic := range []string{container.Magic, bigEndianMagic} {
		n := bytes.Index(start, []byte(magic))
		if _, size := parseMagic(start[max(n, 0):]); n > 0 && isText(start[:n]) && (size == container.PipeHeaderSize || size == container.FileHeaderSize) {
			return n
		}
	}
	return 0
}

// parseMagic returns a nil order for anything but a recording's first bytes.
func parseMagic(start []byte) (order binary.ByteOrder, headerSize uint64) {
	if len(start) < container.PipeHeaderSize {
		return nil, 0
	}
	switch string(start[:8]) {
	case container.Magic:
		order = binary.LittleEndian
	case bigEndianMagic:
		order = binary.BigEndian
	default:
		return nil, 0
	}
	return order, order.Uint64(start[8:])
}

// seekable returns the rest of src if it can be read at any offset.
func seekable(src io.Reader) *io.SectionReader {
	var size int64
	switch src := src.(type) {
	case *os.File:
		stat, err := src.Stat()
		if err != nil || !stat.Mode().IsRegular() {
			return nil
		}
		size = stat.Size()
	case interface{ Size() int64 }:
		size = src.Size()
	default:
		return nil
	}
	file, ok := src.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return io.NewSectionReader(file, at, max(size-at, 0))
}

func (r *Recording) spool(src io.Reader) (*io.SectionReader, error) {
	f, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, f)
	n, err := io.Copy(f, src)
	if err != nil {
		return nil, scratch.Explain(err)
	}
	return io.NewSectionReader(f, 0, n), nil
}
