package jit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"

	"github.com/perfpipe/perfpipe/internal/symbol"
)

// A parser reads a file from offset at up to size. It returns where to go on
// if the file grows, or -1. What comes with an error is good.
type parser interface {
	parse(r io.Reader, at, size int64) (functions []*Function, next int64, err error)
}

// A File is a jitdump or a perf map, as far as it has been written.
type File struct {
	Path string // as the recorded process knew it

	open   func() (*os.File, error)
	parser parser
	clock  *clock

	info      os.FileInfo // when it was last read; nil before
	next      int64
	count     uint32
	index     index
	round     uint64 // in which it was last looked at
	tries     uint64
	asked     uint64 // the time up to which it has been relied on
	hits      uint64
	misses    uint64 // in anonymous memory
	err       error
	late      int // functions that were written after they were needed
	ambiguous int // functions left out for want of their times
}

// Read returns, by time, the functions that the file has gained, and the open
// file, which the caller must close. It returns neither if there are none.
// All that was loaded before the time now should have been returned earlier.
func (f *File) Read(now uint64) ([]*Function, *os.File) {
	if f.next < 0 {
		return nil, nil
	}
	file, err := f.open()
	var info os.FileInfo
	if err == nil {
		info, err = file.Stat()
	}
	var functions []*Function
	switch {
	case err != nil && f.info == nil:
		f.err = err
	case err != nil:
	case f.info == nil:
		f.err = nil
		fallthrough
	case os.SameFile(f.info, info) && info.Size() > f.info.Size():
		functions = f.parse(file, info.Size(), now)
		f.info = info
	}
	if len(functions) == 0 && file != nil {
		_ = file.Close()
		return nil, nil
	}
	return functions, file
}

func (f *File) parse(file io.ReaderAt, size int64, now uint64) []*Function {
	functions, next, err := f.parser.parse(io.NewSectionReader(file, f.next, size-f.next), f.next, size)
	f.next, f.err = next, cmp.Or(f.err, err)
	if dump, ok := f.parser.(*dumpParser); ok {
		timed := true
		for _, function := range functions {
			function.Time, timed = f.clock.time(function.Time, dump.cycles)
			if f.info != nil && timed && function.Time < now {
				f.late++
			}
		}
		if !timed {
			var dropped int
			functions, dropped = unambiguous(functions)
			f.ambiguous += dropped
		}
		slices.SortStableFunc(functions, func(a, b *Function) int { return cmp.Compare(a.Time, b.Time) })
	}
	for _, function := range functions {
		function.Index = f.count
		f.count++
	}
	return functions
}

// Found reports whether the file could be opened.
func (f *File) Found() bool { return f.info != nil }

// at returns the function at an address and time, or nil. It looks for more of
// the file once a round, and for a file that is not there ever more rarely.
func (f *File) at(addr, time, round uint64) *Function {
	if f.round != round {
		if f.round, f.tries = round, f.tries+1; f.Found() || bits.OnesCount64(f.tries) == 1 {
			f.update()
		}
	}
	f.asked = time
	return f.index.at(addr, time)
}

func (f *File) update() {
	functions, file := f.Read(f.asked)
	if file != nil {
		_ = file.Close()
	}
	for _, function := range functions {
		f.index.add(function)
	}
}

// Warnings says what went wrong with the file. A process need not have a perf map.
func (f *File) Warnings() (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, f.Path+": "+fmt.Sprintf(format, args...))
	}
	switch isDump := f.isDump(); {
	case f.err != nil && (isDump || !errors.Is(f.err, symbol.ErrNotFound)):
		warn("%v", f.err)
	case isDump && f.hits == 0 && f.misses > 0 && f.ambiguous == 0:
		warn("it names none of its process's generated code, so it is empty or from another run")
	case isDump && f.Found() && f.next < f.info.Size():
		warn("it ends within the record at offset %d, so later code has no names; let its process exit by itself", f.next)
	}
	if f.ambiguous > 0 {
		warn("%d functions have no names, as their addresses were reused and the recording's clock is not the file's; record with -k CLOCK_MONOTONIC", f.ambiguous)
	}
	if f.late > 0 {
		warn("%d functions were written too late for some of their samples; save the recording, and convert it once the process has exited", f.late)
	}
	return warnings
}

func (f *File) isDump() bool {
	_, ok := f.parser.(*dumpParser)
	return ok
}
