package synth

import (
	"encoding/binary"
	"fmt"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// SetTracepoints gives the recording tracing data. Tracepoint i is test:t<i>, has
// the id i, and has formats[i] as the lines of its fields.
func (r *Recording) SetTracepoints(formats ...string) {
	le := binary.LittleEndian
	file := func(b []byte, text string) []byte { return append(le.AppendUint64(b, uint64(len(text))), text...) }
	b := le.AppendUint32([]byte("\x17\x08\x44tracing0.6\x00\x00\x08"), 4096)
	b = file(append(file(append(b, "header_page\x00"...), ""), "header_event\x00"...), "")
	b = le.AppendUint32(append(le.AppendUint32(le.AppendUint32(b, 0), 1), "test\x00"...), uint32(len(formats)))
	for i, fields := range formats {
		b = file(b, fmt.Sprintf("name: t%d\nID: %[1]d\nformat:\n%s\n\nprint fmt: \"\"\n", i, fields))
	}
	r.Header.Set(perfdata.FeatureTracingData, append(b, make([]byte, 16)...)) // no kallsyms, printk formats or thread names
}
