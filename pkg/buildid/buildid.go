// Package buildid reads GNU build-ids, and finds and stores files by build-id
// in the cache that perf keeps under ~/.debug.
//
// A build-id is a lower-case hex string, and "" stands for an unknown one.
// Damaged input gives an error, never a panic, and costs bounded time and memory.
package buildid

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/perfpipe/perfpipe/internal/safefile"
)

// ErrNone reports an ELF image or a list of notes that has no build-id.
var ErrNone = errors.New("no build-id")

var errNotELF = errors.New("not an ELF file")

const (
	// recordedLen is the room that perf.data has for an id, in hex digits.
	recordedLen = 40
	// maxIDBytes is well above the longest id in use, a SHA-256.
	maxIDBytes = 64
	// maxNoteBytes bounds what is read of one note area, and maxNoteAreas their number.
	maxNoteBytes = 64 << 10
	maxNoteAreas = 64

	noteHeaderLen = 12
	ntGNUBuildID  = 3
	ptNote        = 4
	shtNote       = 7
)

// A headerTable says where to find the program or the section headers, and
// the fields of one, as byte offsets.
type headerTable struct {
	start, entrySize, count int // in the file header
	kind, offset, size      int // in an entry
	align, minSize          int
	noteKind                uint32
}

// Segments come first as they are near the start of the file. Kernel modules have only sections.
var (
	tables32 = [2]headerTable{{28, 42, 44, 0, 4, 16, 28, 32, ptNote}, {32, 46, 48, 4, 16, 20, 32, 40, shtNote}}
	tables64 = [2]headerTable{{32, 54, 56, 0, 8, 32, 48, 56, ptNote}, {40, 58, 60, 4, 24, 32, 48, 64, shtNote}}
)

type image struct {
	r     io.ReaderAt
	order binary.ByteOrder
	wide  bool
}

// Read returns the build-id of an ELF image of any class and byte order, or
// [ErrNone]. It usually takes three small reads.
func Read(r io.ReaderAt) (string, error) {
	var header [64]byte
	n, err := r.ReadAt(header[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if n < len(header) || string(header[:4]) != "\x7fELF" {
		return "", errNotELF
	}
	img := image{r: r, order: binary.LittleEndian, wide: header[4] == 2}
	if header[5] == 2 {
		img.order = binary.BigEndian
	}
	tables := tables32
	if img.wide {
		tables = tables64
	}
	failure := ErrNone
	for _, t := range tables {
		id, err := img.search(header[:], t)
		if id != "" {
			return id, nil
		}
		if err != nil {
			failure = fmt.Errorf("reading ELF notes: %w", err)
		}
	}
	return "", failure
}

func (img image) word(b []byte) uint64 {
	if img.wide {
		return img.order.Uint64(b)
	}
	return uint64(img.order.Uint32(b))
}

func (img image) read(offset uint64, size int) ([]byte, error) {
	b := make([]byte, size)
	if int64(offset) < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	_, err := io.ReadFull(io.NewSectionReader(img.r, int64(offset), int64(size)), b)
	return b, err
}

func (img image) search(header []byte, t headerTable) (id string, failure error) {
	size, count := int(img.order.Uint16(header[t.entrySize:])), int(img.order.Uint16(header[t.count:]))
	if count == 0 {
		return "", nil
	}
	if size != t.minSize {
		return "", fmt.Errorf("header size is %d, not %d", size, t.minSize)
	}
	entries, err := img.read(img.word(header[t.start:]), size*count)
	if err != nil {
		return "", err
	}
	for areas := 0; len(entries) > 0 && areas < maxNoteAreas; entries = entries[size:] {
		if img.order.Uint32(entries[t.kind:]) != t.noteKind {
			continue
		}
		areas++
		notes, err := img.read(img.word(entries[t.offset:]), int(min(img.word(entries[t.size:]), maxNoteBytes)))
		if err != nil {
			failure = err
			continue
		}
		// Linkers put notes of both alignments in one segment.
		id := scanNotes(notes, img.order, 4)
		if id == "" && img.word(entries[t.align:]) == 8 {
			id = scanNotes(notes, img.order, 8)
		}
		if id != "" {
			return id, nil
		}
	}
	return "", failure
}

// ReadFile returns the build-id of the ELF file at path. Anything but a
// regular file is refused without blocking.
func ReadFile(path string) (string, error) {
	f, err := safefile.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	id, err := Read(f)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return id, nil
}

// FromNotes returns the build-id among bare ELF notes of either byte order,
// such as /sys/kernel/notes, or [ErrNone].
func FromNotes(notes []byte) (string, error) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if id := scanNotes(notes, order, 4); id != "" {
			return id, nil
		}
	}
	return "", ErrNone
}

func scanNotes(b []byte, order binary.ByteOrder, align uint64) string {
	pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	for len(b) >= noteHeaderLen {
		nameLen, descLen := uint64(order.Uint32(b)), uint64(order.Uint32(b[4:]))
		desc := pad(noteHeaderLen + nameLen)
		if desc+descLen > uint64(len(b)) {
			break
		}
		if order.Uint32(b[8:]) == ntGNUBuildID && string(b[noteHeaderLen:noteHeaderLen+nameLen]) == "GNU\x00" &&
			descLen > 0 && descLen <= maxIDBytes {
			return hex.EncodeToString(b[desc : desc+descLen])
		}
		b = b[min(pad(desc+descLen), uint64(len(b))):]
	}
	return ""
}

// Match reports whether a build-id taken from a recording is that of a file.
// perf.data has room for 20 bytes, so the recorded id may be the actual one
// cut at that length or padded to it with zeros. An unknown id matches nothing.
func Match(recorded, actual string) bool {
	switch {
	case recorded == "" || actual == "":
		return false
	case len(recorded) != recordedLen:
		return strings.EqualFold(recorded, actual)
	default:
		return strings.EqualFold(recorded, padded(actual))
	}
}

// padded returns id as it looks in a 20-byte field.
func padded(id string) string {
	if len(id) >= recordedLen {
		return id[:recordedLen]
	}
	return id + strings.Repeat("0", recordedLen-len(id))
}
