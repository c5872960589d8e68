package ordered

import (
	"encoding/binary"
	"slices"

	"github.com/perfpipe/perfpipe/internal/scratch"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	// extentSize holds the largest timed record.
	extentSize = 128 << 10
	// An entry in an extent is a u64 time, a u32 length and the record.
	entryHeader = 12
)

// A spillFile is a pool of equal extents. One that has been read back is used
// again, so the file is no larger than what is waiting in it.
type spillFile struct {
	file *scratch.File
	size int64
	free []int64
}

type extent struct {
	offset int64
	size   int
}

func (f *spillFile) store(data []byte) (e extent, err error) {
	if f.file == nil {
		if f.file, err = scratch.Create(); err != nil {
			return e, err
		}
	}
	e = extent{f.size, len(data)}
	if n := len(f.free); n > 0 && len(data) <= extentSize {
		e.offset, f.free = f.free[n-1], f.free[:n-1]
	} else {
		f.size += int64(max(len(data), extentSize))
	}
	if _, err := f.file.WriteAt(data, e.offset); err != nil {
		return e, scratch.Explain(err)
	}
	return e, nil
}

func (f *spillFile) close() error {
	if f.file == nil {
		return nil
	}
	file := f.file
	f.file = nil
	return file.Close()
}

// A run is a sorted sequence of records, written once and then read once.
type run struct {
	file    *spillFile
	level   int
	extents []extent
	batch   perfdata.Batch
	loaded  []perfdata.Timed // what is left of the extent read last
}

func (f *spillFile) newRun(level int) *run { return &run{file: f, level: level} }

func (r *run) empty() bool { return len(r.loaded) == 0 && len(r.extents) == 0 }

func (r *run) write(records []perfdata.Timed) error {
	for _, t := range records {
		if len(r.batch.Data)+entryHeader+len(t.Record) > extentSize {
			if err := r.flush(); err != nil {
				return err
			}
		}
		b := binary.LittleEndian.AppendUint64(slices.Grow(r.batch.Data, max(extentSize-len(r.batch.Data), 0)), t.Time)
		r.batch.Data = append(binary.LittleEndian.AppendUint32(b, uint32(len(t.Record))), t.Record...)
	}
	return nil
}

func (r *run) flush() error {
	if len(r.batch.Data) == 0 {
		return nil
	}
	e, err := r.file.store(r.batch.Data)
	r.extents, r.batch.Data = append(r.extents, e), r.batch.Data[:0]
	return err
}

// load reads the next extent if the last is used up.
func (r *run) load() error {
	if len(r.loaded) > 0 || len(r.extents) == 0 {
		return nil
	}
	e := r.extents[0]
	r.extents, r.file.free = r.extents[1:], append(r.file.free, e.offset)
	data := r.batch.Data[:e.size]
	if _, err := r.file.file.ReadAt(data, e.offset); err != nil {
		return scratch.Explain(err)
	}
	for r.loaded = r.batch.Records[:0]; len(data) > 0; {
		end := entryHeader + int(binary.LittleEndian.Uint32(data[8:]))
		r.loaded = append(r.loaded, perfdata.Timed{Time: binary.LittleEndian.Uint64(data), Record: data[entryHeader:end:end]})
		data = data[end:]
	}
	r.batch.Records = r.loaded
	return nil
}
