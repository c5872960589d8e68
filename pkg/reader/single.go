package reader

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"

	"github.com/perfpipe/perfpipe/internal/scratch"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	bigEndianMagic = "2ELIFREP"
	gzipMagic      = "\x1f\x8b"
	zstdMagic      = "\x28\xb5\x2f\xfd"
	sniffSize      = 512
)

// openSingle opens an input that is one sequence of bytes.
func (r *Recording) openSingle(src io.Reader) error {
	whole := seekable(src)
	if whole != nil {
		src = io.NewSectionReader(whole, 0, whole.Size())
	}
	in := bufio.NewReaderSize(src, sniffSize)
	start, err := in.Peek(perfdata.PipeHeaderSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	wrapped := bytes.HasPrefix(start, []byte(gzipMagic)) || bytes.HasPrefix(start, []byte(zstdMagic))
	if wrapped {
		if src, err = r.unwrap(in, start); err != nil {
			return fatal(r.Name, 0, malformed("its compression is damaged: %v", err), remedyCopy)
		}
		whole, in = nil, bufio.NewReaderSize(src, sniffSize)
		start, _ = in.Peek(perfdata.PipeHeaderSize) // too short a start is refused below
	}
	order, size := parseMagic(start)
	if order == nil {
		start, _ = in.Peek(sniffSize)
		return notARecording(r.Name, start, wrapped)
	}
	if size == perfdata.PipeHeaderSize {
		if whole != nil {
			r.size = whole.Size()
		}
		_, _ = in.Discard(perfdata.PipeHeaderSize) // it was just peeked at
		return r.openPipe(in, order)
	}
	if whole == nil {
		if whole, err = r.spool(in); err != nil {
			return fmt.Errorf("%s is in file format, which has to be copied to a %w", r.Name, err)
		}
	}
	r.Format = File
	header, err := r.openFile(r.Name, whole)
	if err == nil && header.Has(perfdata.FeatureDirFormat) {
		r.log.damage(r.Name, -1, malformed("this is the data file of a directory, whose samples are in its data.N files"),
			"give the path of the directory")
	}
	return err
}

// parseMagic returns a nil order for anything but a recording's first bytes.
func parseMagic(start []byte) (order binary.ByteOrder, headerSize uint64) {
	if len(start) < perfdata.PipeHeaderSize {
		return nil, 0
	}
	switch string(start[:8]) {
	case perfdata.Magic:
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

func (r *Recording) unwrap(src io.Reader, start []byte) (io.Reader, error) {
	src = bufio.NewReaderSize(src, 64<<10)
	if bytes.HasPrefix(start, []byte(gzipMagic)) {
		z, err := gzip.NewReader(src)
		return &unwrapper{src: z, recording: r}, err
	}
	z, err := newZstd(src)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, z.IOReadCloser())
	return &unwrapper{src: z, recording: r}, nil
}

// An unwrapper turns a fault in a whole file's compression into damage and an
// early end, so that what came before it is still read.
type unwrapper struct {
	src       io.Reader
	recording *Recording
	offset    int64
	ended     bool
}

func (u *unwrapper) Read(p []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	n, err := u.src.Read(p)
	u.offset += int64(n)
	if err == nil {
		return n, nil
	}
	if r := u.recording; !errors.Is(err, io.EOF) {
		r.log.damage(r.Name, u.offset, malformed("decompression stops here: %v", err), remedyCopy)
	}
	u.ended = true
	return n, io.EOF
}
