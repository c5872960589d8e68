// Package tracedata reads and writes the TRACING_DATA feature, which holds the
// format files of a recording's tracepoints.
package tracedata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// A Format describes the RAW data of one tracepoint.
type Format struct {
	System, Name string
	ID           uint64 // an attr's Config
	Text         string // tracefs's format file
	BigEndian    bool   // RAW data keeps the byte order of its writer
	LongSize     int
}

const (
	tracingMagic = "\x17\x08\x44tracing"
	emptyEndSize = 4 + 4 + 8 // of no kallsyms, printk formats or saved_cmdlines
)

// Parse lists the tracepoints in data. With an error it returns those that
// could be read.
func Parse(data []byte) ([]Format, error) {
	formats, _, err := parse(data)
	return formats, err
}

// Starts reports whether data starts as tracing data does.
func Starts(data []byte) bool { return bytes.HasPrefix(data, []byte(tracingMagic)) }

// Exact returns data with neither more nor fewer bytes than a reader takes from
// it, which in a pipe perf insists on. Damaged data is returned as it is.
func Exact(data []byte) []byte {
	_, at, err := parse(data)
	if err != nil {
		return data
	}
	return append(slices.Clip(data[:min(at.end, len(data))]), make([]byte, max(at.end-len(data), 0))...)
}

// Add returns data, which must have some tracepoints already, with more. Each
// gets the number in its ID, whatever its Text says.
func Add(data []byte, added []Format) []byte {
	held, at, err := parse(data)
	if err != nil || len(held) == 0 {
		return data
	}
	var order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	} = binary.LittleEndian
	if held[0].BigEndian {
		order = binary.BigEndian
	}
	// A system may be listed any number of times.
	b := order.AppendUint32(slices.Clone(data[:at.systems]), order.Uint32(data[at.systems:])+uint32(len(added)))
	for _, f := range added {
		_, rest, _ := strings.Cut(f.Text, "\n")
		_, rest, _ = strings.Cut(rest, "\n")
		text := fmt.Sprintf("name: %s\nID: %d\n%s", f.Name, f.ID, rest)
		b = order.AppendUint32(append(append(b, f.System...), 0), 1)
		b = append(order.AppendUint64(b, uint64(len(text))), text...)
	}
	return append(b, data[at.systems+4:]...)
}

// offsets are places in tracing data. The end lies beyond data that lacks its last, empty, parts.
type offsets struct{ systems, end int }

var versionPattern = regexp.MustCompile(`^[0-9]\.[0-9]+$`)

func parse(data []byte) (formats []Format, at offsets, err error) {
	c := codec.Cursor{Rest: data}
	magic := string(c.Bytes(uint64(len(tracingMagic))))
	version := c.Terminated()
	traits := c.Bytes(6)
	if magic != tracingMagic || c.Short || !versionPattern.MatchString(version) || traits[0] > 1 || string(traits[2:]) == "\x00\x00\x00\x00" {
		return nil, at, errors.New("no header")
	}
	big := traits[0] != 0
	count := func() uint32 {
		if big {
			return bits.ReverseBytes32(c.U32())
		}
		return c.U32()
	}
	file := func() []byte {
		if big {
			return c.Bytes(bits.ReverseBytes64(c.U64()))
		}
		return c.Bytes(c.U64())
	}
	system := func(name string) {
		for n := count(); n > 0 && !c.Short; n-- {
			f := Format{System: name, Text: string(file()), BigEndian: big, LongSize: int(traits[1])}
			if f.parseHeading() {
				formats = append(formats, f)
			} else {
				err = errors.New("a format has no name and number")
			}
		}
	}
	for _, name := range []string{"header_page", "header_event"} {
		if c.Terminated() != name || bytes.ContainsAny(file(), `"'`) && name == "header_page" { // perf parses only that one
			return nil, at, errors.New("no proper " + name)
		}
	}
	system("ftrace")
	at.systems = len(data) - len(c.Rest)
	for n := count(); n > 0 && !c.Short; n-- {
		system(c.Terminated())
	}
	if at.end = len(data); len(bytes.TrimRight(c.Rest, "\x00")) == 0 { // no more than padding
		at.end, c.Rest = len(data)-len(c.Rest)+emptyEndSize, make([]byte, emptyEndSize)
	}
	c.Bytes(uint64(count())) // kallsyms
	c.Bytes(uint64(count())) // printk formats
	if version >= "0.6" {
		file() // saved_cmdlines
	}
	if at.end -= len(c.Rest); c.Short {
		err = errors.New("it ends early")
	}
	return formats, at, err
}

func (f *Format) parseHeading() bool {
	first, rest, _ := strings.Cut(f.Text, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	name, named := strings.CutPrefix(first, "name: ")
	id, err := strconv.ParseUint(strings.TrimPrefix(second, "ID: "), 10, 31)
	f.Name, f.ID = name, id
	return named && err == nil
}

// Encode encodes formats, each as a system of its own, and no other file of tracefs.
func Encode(formats []Format, bigEndian bool) []byte {
	var order binary.AppendByteOrder = binary.LittleEndian
	b := []byte(tracingMagic + "0.6\x00\x00")
	if bigEndian {
		order, b[len(b)-1] = binary.BigEndian, 1
	}
	const pageSize, noFtraceFormats = 4096, 0
	b = order.AppendUint32(append(b, byte(formats[0].LongSize)), pageSize)
	b = append(order.AppendUint64(append(b, "header_page\x00"...), 1), '\n') // perf refuses an empty one
	b = order.AppendUint64(append(b, "header_event\x00"...), 0)
	b = order.AppendUint32(order.AppendUint32(b, noFtraceFormats), uint32(len(formats)))
	for _, f := range formats {
		b = order.AppendUint32(append(b, f.System+"\x00"...), 1)
		b = append(order.AppendUint64(b, uint64(len(f.Text))), f.Text...)
	}
	return slices.Concat(b, make([]byte, emptyEndSize))
}
