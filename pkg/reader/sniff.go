package reader

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// ErrNotRecording is wrapped by the error for an input that is something else.
var ErrNotRecording = errors.New("not a perf recording")

const remedyRecording = "give a file or directory written by perf record or perfrecord"

// notARecording says what an input that starts with start seems to be.
func notARecording(name string, start []byte, wrapped bool) error {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	seems, remedy := "it does not start with "+container.Magic, remedyRecording
	switch {
	case len(start) == 0:
		seems, remedy = "it is empty", "the command that should have written it failed, or was killed before it wrote any record"
	case has(container.Magic[:min(len(start), len(container.Magic))]):
		seems, remedy = fmt.Sprintf("it is cut off after %d bytes, inside its header", len(start)), remedyCopy
	case has("PERFFILE") || has("ELIFFREP"):
		seems = "it is in the format that perf gave up in 2012"
	case has("ARROW1") || has("\xff\xff\xff\xff"):
		seems = "it seems to be Arrow data"
	case has("PAR1"):
		seems = "it seems to be a Parquet file"
	case has("SIMPLEPERF"):
		seems, remedy = "it is the output of simpleperf report-sample", "give the perf.data that it was made from"
	case has("\xfd7zXZ") || has("BZh") || has("PK\x03\x04") || has("\x04\x22\x4d\x18"):
		seems, remedy = "it is compressed, and not by gzip or zstd", "unpack it first"
	case has(string(make([]byte, container.PipeHeaderSize))):
		seems = "its header is blank, as when a recorder is killed before it wrote any record or a copy failed"
	case has("\x7fELF"):
		seems = "it is an ELF binary"
	case has("DTiJ") || has("JiTD"):
		seems = "it is a jitdump file"
	case len(start) > 262 && string(start[257:262]) == "ustar":
		seems, remedy = "it is a tar archive", "unpack it first"
	case bytes.Contains(start, []byte(container.Magic)) && !isText(start):
		seems = fmt.Sprintf("%d other bytes come before the recording's header", bytes.Index(start, []byte(container.Magic)))
		remedy = "cut them off with tail -c, and keep other output out of the recording"
	case isText(start) && (has("{") || has("[{")):
		seems = "it seems to be JSON"
	case isText(start):
		seems = "it is text, perhaps folded stacks or the output of perf script or perf report"
	case len(start) >= perfdata.HeaderSize && perfdata.Record(start).Type().Known():
		seems, remedy = "it seems to be one data.N file of a directory", "give the path of the directory"
	case isProtobuf(start, wrapped):
		seems = "it seems to be a pprof profile"
	}
	return fatal(name, -1, fmt.Errorf("%w: %s", ErrNotRecording, seems), remedy)
}

// isProtobuf looks for a field of profile.proto. Profiles are nearly always
// gzipped; bare ones start with the sample types.
func isProtobuf(start []byte, wrapped bool) bool {
	field, wire := start[0]>>3, start[0]&7
	return wrapped && field >= 1 && field <= 15 && (wire == 0 || wire == 2) || start[0] == 0x0a
}

func isText(b []byte) bool {
	for len(b) > 0 {
		c, n := utf8.DecodeRune(b)
		if c == utf8.RuneError && utf8.FullRune(b) || c < ' ' && !strings.ContainsRune("\t\n\r\x1b", c) {
			return false
		}
		b = b[n:]
	}
	return true
}

// onlyCounts reports whether no event was set up to sample.
func onlyCounts(events []perfdata.Event) bool {
	return !slices.ContainsFunc(events, func(e perfdata.Event) bool { return e.Attr.SamplePeriod != 0 })
}

func errStatRecording(name string) error {
	return fatal(name, -1, fmt.Errorf("%w of samples: it holds the counts of perf stat record", ErrNotRecording),
		"read it with perf stat report")
}
