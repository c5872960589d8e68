package reader

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// With --overwrite or --tail-synthesize, perf ends a pipe with its header and
// prologue, and then cannot read it. Here it is read like a directory: that end
// is the first stream, and the records before it are the second.

// startsWithoutAttrs reports whether a pipe's first record needs a header that has not come.
func startsWithoutAttrs(in *bufio.Reader, order binary.ByteOrder) bool {
	start, err := in.Peek(container.PipeHeaderSize + perfdata.HeaderSize)
	if err != nil {
		return false
	}
	t := perfdata.Type(order.Uint32(start[container.PipeHeaderSize:]))
	return t.Known() && t.FromKernel() || isCompressed(t) || container.IsMarker(t)
}

func (r *Recording) openTailPipe(whole *io.SectionReader, order binary.ByteOrder) error {
	const start = container.PipeHeaderSize
	r.size = whole.Size()
	at, found := firstAttr(whole, order)
	if err := r.openPipe(io.NewSectionReader(whole, at, whole.Size()-at), at, order); err != nil && !found && len(r.Session.Events) == 0 {
		return fatal(r.Name, start, malformed("its records have no attrs, which with --overwrite or --tail-synthesize come last: "+
			"it is cut off, or its writer was killed"), "record to a file, which has its attrs first")
	} else if err != nil {
		return err
	}
	tail := r.Streams[0]
	tail.order, tail.layout.closed = perfdata.OrderNone, "its header came last"
	tail.layout.refresh()
	s := tail.sibling(r.Name, io.NewSectionReader(whole, start, at-start), perfdata.OrderNone)
	s.outer.offset, s.outer.end, s.wrapped = start, at, tail.wrapped
	r.Streams = append(r.Streams, s)
	return nil
}

// firstAttr follows the records' sizes to the first HEADER_ATTR. If it finds
// none, it returns the offset of the last record that it could trust.
func firstAttr(whole *io.SectionReader, order binary.ByteOrder) (at int64, found bool) {
	at = container.PipeHeaderSize
	in := bufio.NewReaderSize(io.NewSectionReader(whole, at, whole.Size()-at), defaultBatchSize)
	for {
		header, _ := in.Peek(perfdata.HeaderSize + 8) // no attr is shorter
		if len(header) < perfdata.HeaderSize+8 {
			return at, false
		}
		t, size := perfdata.Type(order.Uint32(header)), uint64(order.Uint16(header[6:]))
		if t == perfdata.TypeAuxtrace {
			size += min(order.Uint64(header[perfdata.HeaderSize:]), maxPayload)
		}
		if t == perfdata.TypeAttr || !t.Known() || size < perfdata.HeaderSize {
			return at, t == perfdata.TypeAttr
		}
		if _, err := in.Discard(int(size)); err != nil {
			return at, false
		}
		at += int64(size)
	}
}
