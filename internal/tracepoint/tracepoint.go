// Package tracepoint decodes the fields of a tracepoint's RAW data by the
// format file that the recording carries for it.
package tracepoint

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Shape says how many values a field has.
type Shape uint8

// The shapes of field.
const (
	Number Shape = iota
	Text
	Array // of numbers; of bytes for a type that is not known, such as a struct
)

// A Field is one of a tracepoint's values.
type Field struct {
	Name  string
	Shape Shape
	// Wide is set for numbers that are unsigned and may need all 64 bits. It goes
	// by the C type too, so that it is the same on a 32-bit machine.
	Wide bool

	offset, size int
	width        int // of one number
	place        place
	signed, big  bool
}

// place says where a field's bytes are.
type place uint8

const (
	inline   place = iota
	dataLoc        // it holds their length and their offset in the record
	relLoc         // likewise, but the offset counts from the field's end
	trailing       // from its offset to the record's end
)

// A Format is one tracepoint's fields.
type Format struct {
	Name   string // without its system
	Fields []Field
	// Skipped counts the fields whose description could not be understood.
	Skipped int
}

// Formats returns the formats in a session's tracing data, by their attrs' Config.
func Formats(s *perfdata.Session) map[uint64]*Format {
	described, _ := tracedata.Parse(s.Features[perfdata.FeatureTracingData]) // the reader has refused damaged tracing data
	formats := map[uint64]*Format{}
	for _, d := range described {
		formats[d.ID] = Parse(d)
	}
	return formats
}

var (
	fieldLine = regexp.MustCompile(`^field(?: special)?:\s*(.*?)\s*;\s*offset:(\d{1,5});\s*size:(\d{1,5});(?:\s*signed:([01]);)?`)
	// A declaration is a type, a name, and perhaps dimensions, which may be any C expression.
	declaration = regexp.MustCompile(`^([^\[]*?(?:\[\])?)\s*\b([A-Za-z_]\w*)\s*(\[.*\])?$`)
	sizedType   = regexp.MustCompile(`^_*(?:[us]|be|le|u?int|u_int)(8|16|32|64)(?:_t)?$`)
)

// Parse reads a format file. common_type, which only repeats the event, is left out.
func Parse(d tracedata.Format) *Format {
	format := &Format{Name: strings.ToValidUTF8(d.Name, "_")}
	text, _, _ := strings.Cut(d.Text, "\nprint fmt:")
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "field") {
			continue
		}
		if f, ok := parseField(line, d); !ok {
			format.Skipped++
		} else if f.Name != "common_type" {
			format.Fields = append(format.Fields, f)
		}
	}
	return format
}

func parseField(line string, d tracedata.Format) (Field, bool) {
	m := fieldLine.FindStringSubmatch(line)
	if m == nil {
		return Field{}, false
	}
	parts := declaration.FindStringSubmatch(m[1])
	if parts == nil {
		return Field{}, false
	}
	f := Field{Name: parts[2], signed: m[4] == "1", big: d.BigEndian}
	f.offset, _ = strconv.Atoi(m[2]) // both are a few digits
	f.size, _ = strconv.Atoi(m[3])
	ctype, dimensions := strings.TrimSuffix(parts[1], "[]"), parts[3]
	if rest, ok := strings.CutPrefix(ctype, "__data_loc "); ok {
		ctype, f.place = rest, dataLoc
	} else if rest, ok := strings.CutPrefix(ctype, "__rel_loc "); ok {
		ctype, f.place = rest, relLoc
	} else if f.size == 0 {
		f.place = trailing
	}
	f.setType(strings.TrimPrefix(strings.TrimSpace(ctype), "const "), dimensions, d.LongSize)
	return f, f.size == 4 || f.place == inline || f.place == trailing
}

func isWidth(n int) bool { return n == 1 || n == 2 || n == 4 || n == 8 }

func (f *Field) setType(ctype, dimensions string, longSize int) {
	switch {
	case f.place == inline && dimensions == "" && isWidth(f.size):
		f.Shape, f.width = Number, f.size
	case ctype == "char":
		f.Shape, f.width = Text, 1
	default:
		f.Shape, f.width = Array, typeWidth(ctype, longSize)
		count, _ := strconv.Atoi(strings.Trim(dimensions, "[]")) // 0 for an expression
		if f.place == inline && count > 0 && f.size%count == 0 && isWidth(f.size/count) {
			f.width = f.size / count
		}
		if !isWidth(f.width) {
			f.width, f.signed = 1, false
		}
	}
	f.Wide = !f.signed && f.Shape != Text && (f.width == 8 || isLong(ctype) || ctype == "size_t")
}

func isLong(ctype string) bool {
	return strings.Contains(ctype, "long") || strings.Contains(ctype, "*")
}

// typeWidth returns 0 for a type that it does not know.
func typeWidth(ctype string, longSize int) int {
	if m := sizedType.FindStringSubmatch(ctype); m != nil {
		bits, _ := strconv.Atoi(m[1]) // the pattern allows only numbers
		return bits / 8
	}
	switch {
	case strings.Contains(ctype, "long long") && !strings.Contains(ctype, "*"):
		return 8
	case isLong(ctype):
		return longSize
	case strings.Contains(ctype, "short"):
		return 2
	case strings.HasSuffix(ctype, "char"):
		return 1
	case ctype == "int" || ctype == "unsigned int" || ctype == "unsigned" || ctype == "pid_t":
		return 4
	}
	return 0
}

// Bytes returns the field's part of a sample's RAW data: for Text, without its
// NUL. It reports false if the data does not hold all of it.
func (f *Field) Bytes(raw []byte) ([]byte, bool) {
	start, end := f.offset, f.offset+f.size
	if end > len(raw) {
		return nil, false
	}
	switch f.place {
	case trailing:
		end = len(raw)
	case dataLoc, relLoc:
		locator := int(f.unsigned(raw[start:end]) & 0xffff)
		length := int(f.unsigned(raw[start:end]) >> 16)
		if start = locator; f.place == relLoc {
			start += end
		}
		if end = start + length; end > len(raw) {
			return nil, false
		}
	}
	data := raw[start:end]
	if f.Shape == Text {
		data, _, _ = bytes.Cut(data, []byte{0})
	}
	return data, true
}

// Len returns how many numbers there are in what Bytes returned.
func (f *Field) Len(data []byte) int { return len(data) / f.width }

// At returns number i of what Bytes returned; a Wide one bit for bit.
func (f *Field) At(data []byte, i int) int64 {
	v, unused := f.unsigned(data[i*f.width:][:f.width]), 64-8*f.width
	if f.signed {
		return int64(v) << unused >> unused
	}
	return int64(v)
}

func (f *Field) unsigned(b []byte) (v uint64) {
	for i, c := range b {
		if f.big {
			v = v<<8 | uint64(c)
		} else {
			v |= uint64(c) << (8 * i)
		}
	}
	return v
}
