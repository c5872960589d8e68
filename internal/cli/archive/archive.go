// Package archive is the file of --archive: a tar of binaries, compressed as its name says.
package archive

import (
	"bufio"
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// A File appears whole or not at all, like that of -o.
type File struct {
	*buildid.Archive
	out        *cli.Output
	buffer     *bufio.Writer
	compressor io.WriteCloser // or nil
}

// Create opens what --archive names. It is refused if it is one of inputs.
func Create(job *cli.Job, inputs []string) (*File, error) {
	path := job.String("archive")
	if path == "" || path == "-" || samePath(path, job.String("output")) {
		return nil, cli.Usagef("--archive needs a file of its own")
	}
	out, err := cli.Create(path, inputs)
	if err != nil {
		return nil, err
	}
	a := &File{out: out, buffer: bufio.NewWriterSize(out, 256<<10)}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz", ".tgz":
		a.compressor = gzip.NewWriter(a.buffer)
	case ".zst", ".tzst":
		a.compressor, err = zstd.NewWriter(a.buffer, zstd.WithEncoderConcurrency(1))
	case ".bz2", ".tbz2":
		a.compressor, err = bzip2.NewWriter(a.buffer, nil)
	case ".xz", ".txz":
		a.compressor, err = xz.NewWriter(a.buffer)
	}
	if err != nil {
		out.Discard()
		return nil, err
	}
	a.Archive = buildid.NewArchive(cmp.Or[io.Writer](a.compressor, a.buffer))
	return a, nil
}

func samePath(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}

// Commit finishes the file and puts it in place.
func (a *File) Commit() error {
	err := a.Close()
	if a.compressor != nil {
		err = cmp.Or(err, a.compressor.Close())
	}
	if err = cmp.Or(err, a.buffer.Flush()); err != nil {
		return err
	}
	return a.out.Commit()
}

// Discard removes a file that was not committed.
func (a *File) Discard() { a.out.Discard() }
