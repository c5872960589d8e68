package jit

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
)

// A mapParser reads a perf-PID.map, whose lines are "START SIZE NAME" in hex.
type mapParser struct{}

func (mapParser) parse(r io.Reader, at, size int64) (functions []*Function, next int64, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 1<<20)
	start := at
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		start = at
		if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
			at += int64(i) + 1
			return i + 1, data[:i], nil
		}
		if atEOF && len(data) > 0 { // it is read again if the file grows
			return 0, data, bufio.ErrFinalToken
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		switch f, ok := parseLine(text); {
		case ok && f.Size > 0:
			functions = append(functions, f)
		case !ok && err == nil && len(text) > 0 && text[0] != '#' && (at > start || len(functions) == 0 && start == 0):
			err = fmt.Errorf("the line at offset %d is not START SIZE NAME, in hex; such lines are skipped", start)
		}
	}
	if lines.Err() != nil {
		return functions, size, fmt.Errorf("at offset %d: %w; the rest is skipped", at, lines.Err())
	}
	return functions, at, err
}

func parseLine(text []byte) (f *Function, ok bool) {
	var numbers [2]uint64
	for i := range numbers {
		end := bytes.IndexAny(text, " \t")
		if end < 0 {
			return nil, false
		}
		digits := bytes.TrimPrefix(bytes.TrimPrefix(text[:end], []byte("0x")), []byte("0X"))
		var err error
		if numbers[i], err = strconv.ParseUint(string(digits), 16, 64); err != nil {
			return nil, false
		}
		text = bytes.TrimLeft(text[end:], " \t")
	}
	start, size := numbers[0], numbers[1]
	return &Function{Name: string(text[:min(len(text), maxName)]), Start: start, Size: uint32(size)}, fits(start, size)
}

func fits(start, size uint64) bool { return size <= math.MaxUint32 && start+size >= start }
