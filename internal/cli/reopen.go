package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/scratch"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// Recording returns path as a recording to be opened later.
func (j *Job) Recording(path string) flow.Recording {
	r := flow.Recording{Name: path, Open: j.opener(func() (*Input, error) { return j.Open(path) })}
	if path == Stdin {
		r.Name, r.Once = stdinName, true
	} else if stat, err := os.Stat(path); err == nil {
		r.Once = !stat.IsDir() && !stat.Mode().IsRegular()
	}
	return r
}

// Reopenable is Recording for one that must be read several times. A pipe is
// first copied to the temporary directory.
func (j *Job) Reopenable(path string) (r flow.Recording, err error) {
	if r = j.Recording(path); !r.Once {
		return r, nil
	}
	src := os.Stdin
	if path != Stdin {
		if src, err = os.Open(path); err != nil {
			return r, err
		}
		defer src.Close()
	}
	spool, err := scratch.Create()
	if err != nil {
		return r, err
	}
	j.spools = append(j.spools, spool)
	_, err = io.Copy(spool, src)
	if _, seekErr := spool.Seek(0, io.SeekStart); cmp.Or(err, seekErr) != nil {
		return r, fmt.Errorf("%s is read twice, and so has to be copied to a %w", r.Name, scratch.Explain(cmp.Or(err, seekErr)))
	}
	// A reader of a regular file leaves its position alone.
	r.Once, r.Open = false, j.opener(func() (*Input, error) { return j.adopt(reader.New(r.Name, spool.File)) })
	return r, nil
}

func (j *Job) opener(open func() (*Input, error)) func(bool) (*flow.Reading, error) {
	return func(preview bool) (*flow.Reading, error) {
		in, err := open()
		if err != nil {
			return nil, err
		}
		reading := &flow.Reading{Source: in, Dir: in.Recording.Dir, Close: in.Close}
		if preview {
			reading.Close = func() { j.Forget(in) }
		}
		return reading, nil
	}
}
