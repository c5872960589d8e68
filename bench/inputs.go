//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// derive makes a directory of n files, unless it is there.
func derive(dir string, n int, fill func(files []*bufio.Writer) error) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	const partial = "partial"
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	var files []*bufio.Writer
	for i := range n {
		f, err := os.Create(filepath.Join(partial, fmt.Sprintf("data.%d", i)))
		if err != nil {
			return err
		}
		defer f.Close()
		files = append(files, bufio.NewWriterSize(f, 256<<10))
	}
	err := fill(files)
	for _, f := range files {
		err = errors.Join(err, f.Flush())
	}
	if err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

// deriveRecording makes a directory with fp.dir's header and n streams, to
// which deal adds fp.dir's timed records, in order, passes times over.
func deriveRecording(dir string, n, passes int, deal func(files []*bufio.Writer, pass int, t perfdata.Timed)) error {
	return derive(dir, n, func(files []*bufio.Writer) error {
		for pass := range passes {
			if err := eachTimed("fp.dir", func(t perfdata.Timed) { deal(files, pass, t) }); err != nil {
				return err
			}
		}
		return os.Link("fp.dir/data", "partial/data")
	})
}

func eachTimed(path string, use func(perfdata.Timed)) error {
	r, err := reader.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }() // it was only read
	for m := ordered.New(r.Streams[1:]); ; {
		records, err := m.Next()
		if errors.Is(err, io.EOF) {
			return m.Close()
		} else if err != nil {
			return err
		}
		for _, t := range records {
			if t.Time != 0 {
				use(t)
			}
		}
	}
}

func streamsOf(dir string) []string {
	paths, _ := filepath.Glob(dir + "/data.*") // the pattern is valid
	return paths
}

// dealStreams deals fp.dir's records like cards, so that the merge never finds
// two in a row in one stream. A writer's error sticks until its Flush.
func dealStreams() error {
	next := 0
	return deriveRecording("fp256.dir", max(256, len(streamsOf("fp.dir"))), 1, func(files []*bufio.Writer, _ int, t perfdata.Timed) {
		_, _ = files[next%len(files)].Write(t.Record)
		next++
	})
}

// repeatStreams makes fp.dir ten times as long, each copy a day after the last.
func repeatStreams() error {
	next := 0
	return deriveRecording("fp10.dir", len(streamsOf("fp.dir")), 10, func(files []*bufio.Writer, pass int, t perfdata.Timed) {
		postpone(t, pass)
		_, _ = files[next%len(files)].Write(t.Record)
		next++
	})
}

// postpone moves the time in a record's bytes on by some days.
func postpone(t perfdata.Timed, days int) {
	const day = 86400e9
	for at := perfdata.HeaderSize; at+8 <= len(t.Record); at += 8 {
		if binary.LittleEndian.Uint64(t.Record[at:]) == t.Time {
			binary.LittleEndian.PutUint64(t.Record[at:], t.Time+uint64(days)*day)
			if t.Record.Type() == perfdata.TypeSample {
				break
			}
		}
	}
}

// extractZstd saves the bare zstd stream of each of fpz.dir's files, ended by
// the empty last block that perf never writes.
func extractZstd() error {
	paths := streamsOf("fpz.dir")
	return derive("fpz.zst", len(paths), func(files []*bufio.Writer) error {
		for i, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			var stream []byte
			for len(data) >= perfdata.HeaderSize {
				r := perfdata.Record(data[:max(perfdata.Record(data).Size(), perfdata.HeaderSize)])
				if data = data[len(r):]; r.Type() == perfdata.TypeCompressed {
					stream = append(stream, r[perfdata.HeaderSize:]...)
				} else if r.Type() == perfdata.TypeCompressed2 {
					stream = append(stream, r[16:16+binary.LittleEndian.Uint64(r[8:])]...)
				}
			}
			if len(stream) > 0 {
				_, _ = files[i].Write(slices.Concat(stream, []byte{1, 0, 0}))
			}
		}
		return nil
	})
}
