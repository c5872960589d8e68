// Package tracedata reads and writes the TRACING_DATA feature, which holds the
// format files of a recording's tracepoints.
package tracedata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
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

const tracingMagic = "\x17\x08\x44tracing"

// Parse lists the tracepoints in data. With an error it returns those that came
// before the fault.
func Parse(data []byte) ([]Format, error) {
	formats, _, err := parse(data)
	return formats, err
}

// Add returns data, which must have some tracepoints already, with more. Each
// gets the number in its ID, whatever its Text says.
func Add(data []byte, added []Format) []byte {
	held, systemsAt, err := parse(data)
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
	b := order.AppendUint32(slices.Clone(data[:systemsAt]), order.Uint32(data[systemsAt:])+uint32(len(added)))
	for _, f := range added {
		_, rest, _ := strings.Cut(f.Text, "\n")
		_, rest, _ = strings.Cut(rest, "\n")
		text := fmt.Sprintf("name: %s\nID: %d\n%s", f.Name, f.ID, rest)
		b = order.AppendUint32(append(append(b, f.System...), 0), 1)
		b = append(order.AppendUint64(b, uint64(len(text))), text...)
	}
	return append(b, data[systemsAt+4:]...)
}

// parse also returns the offset of the count of systems.
func parse(data []byte) (formats []Format, systemsAt int, err error) {
	c := codec.Cursor{Rest: data}
	magic := string(c.Bytes(uint64(len(tracingMagic))))
	version := c.Terminated()
	traits := c.Bytes(6)
	if magic != tracingMagic || c.Short {
		return nil, 0, errors.New("no header")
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
			}
		}
	}
	for range 2 { // header_page and header_event
		c.Terminated()
		file()
	}
	system("ftrace")
	systemsAt = len(data) - len(c.Rest)
	for n := count(); n > 0 && !c.Short; n-- {
		system(c.Terminated())
	}
	if len(bytes.TrimRight(c.Rest, "\x00")) > 0 { // more than padding
		c.Bytes(uint64(count())) // kallsyms
		c.Bytes(uint64(count())) // printk formats
		if version >= "0.6" {
			file() // saved_cmdlines
		}
	}
	if c.Short {
		return formats, 0, errors.New("it ends early")
	}
	return formats, systemsAt, nil
}

func (f *Format) parseHeading() bool {
	first, rest, _ := strings.Cut(f.Text, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	name, named := strings.CutPrefix(first, "name: ")
	id, err := strconv.ParseUint(strings.TrimPrefix(second, "ID: "), 10, 64)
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
	return slices.Concat(b, make([]byte, 4+4+8)) // kallsyms, printk formats and saved_cmdlines
}
