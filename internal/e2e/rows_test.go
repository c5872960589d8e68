package e2e

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// A row is one of the samples table's. Null is the zero value, or nil.
type row struct {
	Time, Period      int64
	PID, TID          int64
	CPU, VCPU         *int64
	MachinePID        *int64 `json:"machine_pid"`
	IP                uint64
	Host, Event, Comm string
	Mode, Symbol, DSO string
	BuildID           string `json:"build_id"`
	Stack             []string
	StackHash         int64 `json:"stack_hash"`
}

// arrowRows reads an IPC file or stream with Arrow's Go library, which needs nothing installed.
func arrowRows[Row any](t testing.TB, data []byte) []Row {
	t.Helper()
	var rows []Row
	add := func(record arrow.Record) {
		text, err := json.Marshal(record)
		must(t, err)
		var some []Row
		must(t, json.Unmarshal(text, &some))
		rows = append(rows, some...)
	}
	if bytes.HasPrefix(data, ipc.Magic) {
		r, err := ipc.NewFileReader(bytes.NewReader(data))
		must(t, err)
		for i := range r.NumRecords() {
			record, err := r.Record(i)
			must(t, err)
			add(record)
		}
		return rows
	}
	r, err := ipc.NewReader(bytes.NewReader(data))
	must(t, err)
	for r.Next() {
		add(r.Record())
	}
	must(t, r.Err())
	return rows
}

// convert returns the rows of perfconv --to arrow.
func convert(t testing.TB, args ...string) []row {
	t.Helper()
	return arrowRows[row](t, run(t, "perfconv", append([]string{"--to", "arrow"}, args...)...).stdout)
}

const pyarrowScript = `
import json, sys
import pyarrow as pa
file = pa.ipc.open_file(sys.argv[1]).read_all()
stream = pa.ipc.open_stream(sys.argv[2]).read_all()
file.validate(full=True)
stream.validate(full=True)
assert file.schema.equals(stream.schema, check_metadata=True)
assert file.schema.metadata[b"perfpipe.schema_version"] == b"1"
assert json.loads(file.schema.metadata[b"perfpipe.session"])["events"]
rows = file.to_pylist()
assert rows == stream.to_pylist()
json.dump(rows, sys.stdout, default=str)
`

// pyarrowRows converts to a file and to a stream, which pyarrow must find valid and equal.
func pyarrowRows(t testing.TB, args ...string) []row {
	t.Helper()
	python := testenv.Python(t, "pyarrow")
	args = append([]string{"--to", "arrow"}, args...)
	file, stream := produce(t, "perfconv", args...), save(t, run(t, "perfconv", args...).stdout)
	var rows []row
	must(t, json.Unmarshal([]byte(testenv.Run(t, python, "-c", pyarrowScript, file, stream)), &rows))
	return rows
}
