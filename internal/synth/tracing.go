package synth

import (
	"fmt"

	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// SetTracepoints gives the recording tracing data. Tracepoint i is test:t<i>, has
// the id i, and has formats[i] as the lines of its fields.
func (r *Recording) SetTracepoints(formats ...string) {
	var described []tracedata.Format
	for i, fields := range formats {
		text := fmt.Sprintf("name: t%d\nID: %[1]d\nformat:\n%s\n\nprint fmt: \"\"\n", i, fields)
		described = append(described, tracedata.Format{System: "test", Text: text, LongSize: 8})
	}
	r.Header.Set(perfdata.FeatureTracingData, tracedata.Encode(described, false))
}
