package reader

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A headerReader reads the sections of a file-mode header.
type headerReader struct {
	name   string
	file   *io.SectionReader
	order  binary.ByteOrder
	header container.FileHeader
	// budget is what may still be allocated. Honest sections do not overlap,
	// so together they are no larger than the file.
	budget uint64
	end    uint64 // of the last section read
	cut    bool   // the file ends before its records do
}

func (h *headerReader) read(s container.Section) ([]byte, error) {
	size := uint64(h.file.Size())
	if s.Size > 0 && (s.Offset > size || s.Size > size-s.Offset) {
		return nil, malformed("%d bytes at offset %d lie beyond the end of the file", s.Size, s.Offset)
	}
	if s.Size > h.budget {
		return nil, malformed("%d bytes are more than the file's sections can hold (at most %d in all)", s.Size, min(size, maxHeaderBytes))
	}
	h.budget, h.end = h.budget-s.Size, max(h.end, s.Offset+s.Size)
	b := make([]byte, s.Size)
	if n, err := h.file.ReadAt(b, int64(s.Offset)); n < len(b) {
		return nil, err
	}
	return b, nil
}

func (h *headerReader) section(b []byte) container.Section {
	return container.Section{Offset: h.order.Uint64(b), Size: h.order.Uint64(b[8:])}
}

// openFile reads a file-mode header and adds the data section as a stream.
func (r *Recording) openFile(name string, file *io.SectionReader) error {
	start := make([]byte, sniffSize)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	h := &headerReader{name: name, file: file, budget: min(uint64(file.Size()), maxHeaderBytes)}
	order, headerSize := parseMagic(start[:n])
	if h.order = order; order == nil {
		return notARecording(name, start[:n], false)
	}
	if headerSize < container.FileHeaderSize {
		return fatal(name, 8, malformed("its header claims to be %d bytes long", headerSize), remedyCopy)
	}
	if h.header, err = container.ParseFileHeader(start[:n], order); err != nil {
		return fatal(name, int64(n), err, remedyCopy)
	}
	if string(start[16:container.FileHeaderSize]) == string(make([]byte, container.FileHeaderSize-16)) {
		return errNothingWritten(name)
	}
	r.expected.marked = h.header.Has(perfdata.FeatureDirFormat)
	r.expected.single = !r.expected.marked
	if err := r.readEvents(h); err != nil {
		return err
	}
	if h.header.Has(perfdata.FeatureStat) && onlyCounts(r.Session.Events) {
		return errStatRecording(name)
	}
	data, err := r.readFeatures(h)
	if err != nil {
		return err
	}
	nameSimpleperfEvents(r.Session)
	r.coverTracepoints(order == binary.BigEndian)
	s, err := r.addStream(name, io.NewSectionReader(file, int64(data.Offset), int64(data.Size)), order, perfdata.OrderRounds)
	if err != nil {
		return err
	}
	s.outer.offset, s.outer.end = int64(data.Offset), int64(data.Offset+data.Size)
	if s.cutReported = h.cut; r.Format == Directory {
		s.layout.closed = "the streams of a directory share one header"
	}
	r.size += int64(data.Size)
	return s.inspectStart()
}

// unstarted reports whether the recorder was killed and left no whole record in the data file.
func (r *Recording) unstarted() bool {
	return r.expected.unfinished && len(r.Streams[0].peeked.Records) == 0
}

func errNothingWritten(name string) error {
	return fatal(name, -1, malformed("the recorder was killed before it wrote any record"), "record again, and "+remedyKilled)
}

// readFeatures loads what can be had of the features, and returns the part of
// the file that holds records.
func (r *Recording) readFeatures(h *headerReader) (container.Section, error) {
	data, size := h.header.Data, uint64(h.file.Size())
	if data.Offset < container.FileHeaderSize || data.Offset > size && data.Size == 0 {
		return data, fatal(h.name, 40, malformed("its records are said to start at offset %d", data.Offset), remedyCopy)
	}
	rest := container.Section{Offset: min(data.Offset, size), Size: size - min(data.Offset, size)}
	switch {
	case data.Size == 0:
		r.log.damage(h.name, -1, malformed("the recorder was killed, or still runs: the file was never finished, so the "+
			"last samples, the build-ids and the description of the machine are missing"), remedyKilled)
		r.expected.unfinished = true
		return rest, nil
	case data.Size > rest.Size:
		r.log.damage(h.name, int64(size), malformed("the file is cut off: %d of its %d bytes of records are missing, and the "+
			"build-ids and the description of the machine with them", data.Size-rest.Size, data.Size), remedyCopy)
		h.cut = true
		return rest, nil
	}
	at, failed := data.Offset+data.Size, map[string][]perfdata.Feature{}
	var causes []string
	for bit := range container.FeatureBits {
		f := perfdata.Feature(bit)
		if !h.header.Has(f) {
			continue
		}
		if err := r.readFeature(h, f, at); err != nil {
			cause := err.Error()
			if errors.Is(err, errCut) {
				cause = errCut.Error()
			}
			if failed[cause] == nil {
				causes = append(causes, cause)
			}
			failed[cause] = append(failed[cause], f)
		}
		at += container.SectionSize
	}
	for _, cause := range causes {
		r.log.damage(h.name, int64(data.Offset+data.Size), malformed("the header sections %v are lost, but no record is: %s", failed[cause], cause), remedyCopy)
	}
	if end := int64(max(h.end, at)); h.startsRecording(end) {
		r.log.damage(h.name, end, malformed("another recording has been appended, and is not read"), "combine recordings with perfmerge A B, not with cat or >>")
	}
	return data, nil
}

func (h *headerReader) startsRecording(offset int64) bool {
	var start [container.PipeHeaderSize]byte
	n, _ := h.file.ReadAt(start[:], offset)
	order, _ := parseMagic(start[:max(n, 0)])
	return order != nil
}

var errCut = malformed("they lie beyond the end of the file")

func (r *Recording) readFeature(h *headerReader, f perfdata.Feature, entryAt uint64) error {
	var entry [container.SectionSize]byte
	if n, _ := h.file.ReadAt(entry[:], int64(entryAt)); n < len(entry) {
		return errCut
	}
	where, size := h.section(entry[:]), uint64(h.file.Size())
	if where.Size > 0 && (where.Offset > size || where.Size > size-where.Offset) {
		return errCut
	}
	section, err := h.read(where)
	if err != nil {
		return err
	}
	if cpus, _ := r.Session.CPUs(); h.order == binary.BigEndian && !framing.SwapFeature(f, section, cpus) {
		r.log.warn(h.name, int64(where.Offset), fmt.Errorf("%v cannot be converted from big-endian and is left out", f))
		return nil
	}
	if f == perfdata.FeatureDirFormat && len(section) == 8 && perfdata.Words(section).At(0) == 0 {
		r.expected.single = true
	}
	return r.Session.Load(f, section)
}
