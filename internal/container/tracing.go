package container

import (
	"fmt"
	"strings"

	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// standInFormat, given a name and an id, has only what all tracepoints share.
const standInFormat = "name: %s\nID: %d\nformat:\n" +
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" +
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n" +
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" +
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\nprint fmt: \"\"\n"

// CoverTracepoints gives a stand-in format to each tracepoint that has none, as
// in a recording that was killed or cut off: perf refuses a file without it.
// It returns how many it has added.
func CoverTracepoints(s *perfdata.Session, bigEndian bool) int {
	formats, _ := tracedata.Parse(s.Features[perfdata.FeatureTracingData]) // Session.Load has refused damaged ones
	recorded, known := len(formats), map[uint64]bool{}
	for _, f := range formats {
		known[f.ID], bigEndian = true, f.BigEndian
	}
	for i := range s.Events {
		e := &s.Events[i]
		if e.Attr.Type != perfdata.PMUTracepoint || known[e.Attr.Config] {
			continue
		}
		system, name, ok := strings.Cut(e.Name, ":")
		if !ok || !isIdentifier(system) || !isIdentifier(name) {
			system, name = "unknown", fmt.Sprint("tracepoint_", e.Attr.Config)
		}
		formats = append(formats, tracedata.Format{System: system, Text: fmt.Sprintf(standInFormat, name, e.Attr.Config), LongSize: 8})
		known[e.Attr.Config] = true
	}
	if len(formats) > recorded {
		s.Set(perfdata.FeatureTracingData, tracedata.Encode(formats, bigEndian))
	}
	return len(formats) - recorded
}

func isIdentifier(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}
