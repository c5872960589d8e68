package perfdata

import (
	"fmt"
	"math/bits"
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
	c := cursor{b: data}
	magic := string(c.bytes(uint64(len(tracingMagic))))
	c.terminated() // version
	traits := c.bytes(6)
	if magic != tracingMagic || c.short {
		return nil, fmt.Errorf("%w tracing data: no header", ErrMalformed)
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
	var formats []TraceFormat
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
	for n := count(); n > 0 && !c.short; n-- {
		system(c.terminated())
	}
	if c.short {
		return formats, fmt.Errorf("%w tracing data: it ends early", ErrMalformed)
	}
	return formats, nil
}

func (f *TraceFormat) parseHeading() bool {
	first, rest, _ := strings.Cut(f.Text, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	name, named := strings.CutPrefix(first, "name: ")
	id, err := strconv.ParseUint(strings.TrimPrefix(second, "ID: "), 10, 64)
	f.Name, f.ID = name, id
	return named && err == nil
}
