package writer

import (
	"io"
	"maps"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A File is an empty destination that can be written in sequence and at offsets.
type File interface {
	io.Writer
	io.WriterAt
}

type fileLayout struct {
	dst     File
	header  container.FileHeader
	events  int  // how many the attrs before the data describe
	amended bool // header records have come among the others
}

// NewFile starts a recording in file mode. Until Close its header says that
// the data is empty, which is how readers know an unfinished file. The attrs
// go first, so that a file that is cut off can still be read.
func NewFile(dst File, s *perfdata.Session, o Options) *Writer {
	w := newWriter(dst, s, o)
	w.file = &fileLayout{dst: dst, events: len(s.Events)}
	h := &w.file.header
	attrs := w.encodeAttrs(container.FileHeaderSize)
	h.Data.Offset = container.FileHeaderSize + uint64(len(attrs))
	w.out.plain(append(h.Append(nil), attrs...))
	return w
}

// encodeAttrs returns the ids and attrs for the given place, and points the header at them.
func (w *Writer) encodeAttrs(offset uint64) []byte {
	var ids, attrs []byte
	size := container.AttrSize(w.session)
	for _, e := range w.session.Events {
		where := container.Section{Offset: offset + uint64(len(ids)), Size: uint64(8 * len(e.IDs))}
		ids, attrs = append(ids, perfdata.NewWords(e.IDs...)...), where.Append(e.Attr.Append(attrs, size))
	}
	h := &w.file.header
	h.AttrEntrySize = uint64(size + container.SectionSize)
	h.Attrs = container.Section{Offset: offset + uint64(len(ids)), Size: uint64(len(attrs))}
	return append(ids, attrs...)
}

func (w *Writer) finishFile() error {
	h, end := &w.file.header, w.out.written
	h.Data.Size = end - h.Data.Offset
	sections := w.sections()
	var table, bodies []byte
	first := end + uint64(container.SectionSize*len(sections))
	for _, f := range slices.Sorted(maps.Keys(sections)) {
		h.Add(f)
		table = container.Section{Offset: first + uint64(len(bodies)), Size: uint64(len(sections[f]))}.Append(table)
		bodies = append(bodies, sections[f]...)
	}
	if len(w.session.Events) != w.file.events {
		bodies = append(bodies, w.encodeAttrs(first+uint64(len(bodies)))...)
	}
	if _, err := w.file.dst.Write(append(table, bodies...)); err != nil {
		return err
	}
	_, err := w.file.dst.WriteAt(h.Append(nil), 0)
	return err
}

// sections adds to the session's features those that describe this file.
func (w *Writer) sections() map[perfdata.Feature][]byte {
	if w.file.amended { // an event may have come without its format
		container.CoverTracepoints(w.session, false)
	}
	sections := container.Sections(w.session)
	if w.compress {
		w.keepParsable(sections)
	}
	if w.first > 1 && w.first <= w.last { // 1 is the place of samples that have no time
		sections[perfdata.FeatureSampleTime] = perfdata.NewWords(w.first, w.last)
	}
	if marks := w.out.marks; len(marks) > 0 {
		index := []byte(perfdata.NewWords(uint64(len(marks))))
		for _, m := range marks {
			index = m.Append(index)
		}
		sections[perfdata.FeatureAuxtrace] = index
	}
	for _, e := range w.session.Events {
		if e.Attr.SampleType.Has(perfdata.SampleBranchStack) {
			sections[perfdata.FeatureBranchStack] = nil // a pipe does not carry this bit
		}
	}
	return sections
}

// keepParsable sees to it that perf gets as far as the COMPRESSED section,
// without which it reads no record. It stops at the first that it fails on.
func (w *Writer) keepParsable(sections map[perfdata.Feature][]byte) {
	for f := range perfdata.FeatureCompressed {
		section, ok := sections[f]
		if !ok {
			continue
		}
		if size, _ := container.Parsable(w.session, f, section); size > 0 {
			sections[f] = section[:size]
		} else if len(section) > 0 {
			delete(sections, f)
			w.omit(container.Unparsable(f))
		} else if codec.FeatureShape(f.String()) != "" { // it says nothing
			delete(sections, f)
		}
	}
}
