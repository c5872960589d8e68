package reader

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// zstdSkipMagic opens the skippable frame that pzstd starts with.
	zstdSkipMagic = "\x50\x2a\x4d\x18"
)

// isWrapped reports whether an input is compressed as a whole.
func isWrapped(start []byte) bool {
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	return has(gzipMagic) || has(zstdMagic) || has(zstdSkipMagic)
}

func (r *Recording) unwrap(src io.Reader, start []byte) (_ io.Reader, err error) {
	u := &unwrapper{recording: r}
	packed := bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		n, err := src.Read(p)
		u.packed += int64(n)
		return n, err
	}), 16<<10)
	if bytes.HasPrefix(start, []byte(gzipMagic)) {
		u.src, err = gzip.NewReader(packed)
		return u, err
	}
	z, err := newZstd(packed)
	if err != nil {
		return nil, err
	}
	u.src, r.closers = z, append(r.closers, z.IOReadCloser())
	return u, nil
}

// An unwrapper turns a fault in a whole file's compression into damage and an
// early end, so that what came before it is still read.
type unwrapper struct {
	src            io.Reader
	recording      *Recording
	packed, offset int64 // bytes taken in, and given out
	ended          bool
}

func (u *unwrapper) Read(p []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	n, err := u.src.Read(p)
	u.offset += int64(n)
	switch r := u.recording; {
	case err == nil && u.offset > max(maxExpanded, maxRatio*u.packed):
		r.log.damage(r.Name, u.offset, malformed("decompression stops here: it expands more than the limit of %d times", maxRatio),
			"if that is right, decompress it first")
	case err == nil:
		return n, nil
	case !errors.Is(err, io.EOF):
		r.log.damage(r.Name, u.offset, malformed("decompression stops here: %v", err), remedyCopy)
	}
	u.ended = true
	return n, io.EOF
}
