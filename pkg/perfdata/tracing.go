package perfdata

import (
	"encoding/binary"
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// A TraceFormat describes the RAW data of one tracepoint.
type TraceFormat struct {
	System, Name string
	ID           uint64 // an attr's Config
	Text         string // tracefs's format file
	BigEndian    bool   // RAW data keeps the byte order of its writer
	LongSize     int
}

const tracingMagic = "\x17\x08\x44tracing"

// TraceFormats lists the tracepoints in the session's tracing data. With an
// error it returns those that came before the fault.
func (s *Session) TraceFormats() ([]TraceFormat, error) {
	data, ok := s.Features[FeatureTracingData]
	if !ok {
		return nil, nil
	}
	formats, _, err := parseTraceFormats(data)
	return formats, err
}

// AddTraceFormats adds tracepoints to tracing data that has some already. Each
// gets the number in its ID, whatever its Text says.
func (s *Session) AddTraceFormats(added []TraceFormat) {
	data := s.Features[FeatureTracingData]
	held, systemsAt, err := parseTraceFormats(data)
	if err != nil || len(held) == 0 {
		return
	}
	var order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	} = le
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
	s.Set(FeatureTracingData, append(b, data[systemsAt+4:]...))
}

// parseTraceFormats also returns the offset of the count of systems.
func parseTraceFormats(data []byte) (formats []TraceFormat, systemsAt int, err error) {
	c := cursor{b: data}
	magic := string(c.bytes(uint64(len(tracingMagic))))
	version := c.terminated()
	traits := c.bytes(6)
	if magic != tracingMagic || c.short {
		return nil, 0, fmt.Errorf("%w tracing data: no header", ErrMalformed)
	}
	big := traits[0] != 0
	count := func() uint32 {
		if big {
			return bits.ReverseBytes32(c.u32())
		}
		return c.u32()
	}
	file := func() []byte {
		if big {
			return c.bytes(bits.ReverseBytes64(c.u64()))
		}
		return c.bytes(c.u64())
	}
	system := func(name string) {
		for n := count(); n > 0 && !c.short; n-- {
			f := TraceFormat{System: name, Text: string(file()), BigEndian: big, LongSize: int(traits[1])}
			if f.parseHeading() {
				formats = append(formats, f)
			}
		}
	}
	for range 2 { // header_page and header_event
		c.terminated()
		file()
	}
	system("ftrace")
	systemsAt = len(data) - len(c.b)
	for n := count(); n > 0 && !c.short; n-- {
		system(c.terminated())
	}
	if len(bytes.TrimRight(c.b, "\x00")) > 0 { // more than padding
		c.bytes(uint64(count())) // kallsyms
		c.bytes(uint64(count())) // printk formats
		if version >= "0.6" {
			file() // saved_cmdlines
		}
	}
	if c.short {
		return formats, 0, fmt.Errorf("%w tracing data: it ends early", ErrMalformed)
	}
	return formats, systemsAt, nil
}

func (f *TraceFormat) parseHeading() bool {
	first, rest, _ := strings.Cut(f.Text, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	name, named := strings.CutPrefix(first, "name: ")
	id, err := strconv.ParseUint(strings.TrimPrefix(second, "ID: "), 10, 64)
	f.Name, f.ID = name, id
	return named && err == nil
}
