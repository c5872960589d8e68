package pprof

import (
	"cmp"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Field numbers of profile.proto.
const (
	profileSample, profileString               = 2, 6
	sampleLocation, sampleValue, sampleLabel   = 1, 2, 3
	labelKey, labelString, labelNum, labelUnit = 1, 2, 3, 4
)

func locationID(location int32) uint64 { return uint64(location) + 1 }

// A task is all that tells samples with the same stack apart.
type task struct {
	event, comm, process int32
	pid, tid, machinePID int32
	recording            int32 // in tasks.recordings
	hasTID               bool
}

type tasks struct {
	list   []task
	index  map[task]int32
	recent [256]int32 // by tid, as a guess that saves hashing

	recordings []*resolve.Recording // the last is the present one
}

// HasLabel reports whether samples carry a label of this name of their own accord.
func HasLabel(key string) bool {
	return slices.Contains([]string{"comm", "process", "pid", "tid", "machine_pid"}, key)
}

func (t *tasks) id(s *resolve.Sample) int32 {
	key := task{s.Event, s.Comm, s.Process, s.PID, s.TID, s.MachinePID, int32(len(t.recordings) - 1), s.Fields.Has(perfdata.SampleTID)}
	guess := &t.recent[uint8(s.TID)]
	if int(*guess) < len(t.list) && t.list[*guess] == key {
		return *guess
	}
	id, ok := t.index[key]
	if !ok {
		id = int32(len(t.list))
		t.index[key], t.list = id, append(t.list, key)
	}
	*guess = id
	return id
}

func appendNumber(b []byte, field protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), v)
}

func appendBytes(b []byte, field protowire.Number, v []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), v)
}

// countStrings returns the length of an encoded profile's string table.
func countStrings(profile []byte) (n uint64) {
	for len(profile) > 0 {
		field, _, size := protowire.ConsumeField(profile)
		if profile = profile[size:]; field == profileString {
			n++
		}
	}
	return n
}

// encode returns each task's labels, and the strings that they add to a table
// that has tableSize already.
func (t *tasks) encode(c *resolve.Catalog, tableSize uint64) (labels [][]byte, strings []byte) {
	index := map[string]uint64{"": 0}
	id := func(s string) uint64 {
		if _, ok := index[s]; !ok {
			index[s], strings = tableSize, appendBytes(strings, profileString, []byte(s))
			tableSize++
		}
		return index[s]
	}
	for _, task := range t.list {
		var b []byte
		label := func(key, value string) {
			b = appendBytes(b, sampleLabel, appendNumber(appendNumber(nil, labelKey, id(key)), labelString, id(value)))
		}
		text := func(key string, value int32) {
			if value != resolve.None {
				label(key, c.Strings[value])
			}
		}
		number := func(key string, value int32) {
			label := appendNumber(appendNumber(nil, labelKey, id(key)), labelNum, uint64(value))
			if value == 0 { // readers drop a label that has neither a number nor a unit
				label = appendNumber(label, labelUnit, id(key))
			}
			b = appendBytes(b, sampleLabel, label)
		}
		text("comm", task.comm)
		text("process", task.process)
		if task.hasTID {
			number("pid", task.pid)
			number("tid", task.tid)
		}
		if task.machinePID != resolve.None {
			number("machine_pid", task.machinePID)
		}
		for _, l := range t.recordings[task.recording].Labels {
			label(l.Key, l.Value)
		}
		labels = append(labels, b)
	}
	return labels, strings
}

// writeSamples gives each sample width values: its count and its period in its
// event's two columns, which start at columns[event], and zeros elsewhere.
func (w *Writer) writeSamples(out io.Writer, labels [][]byte, columns []int, width int) error {
	var buffer, sample, values []byte
	zeros := make([]byte, width)
	for e := range w.sums.all {
		column := columns[w.tasks.list[e.task()].event]
		values = protowire.AppendVarint(protowire.AppendVarint(append(values[:0], zeros[:column]...), e.samples()), e.period())
		values = append(values, zeros[column+2:]...)
		sample = append(appendBytes(appendBytes(sample[:0], sampleLocation, e.locations()), sampleValue, values), labels[e.task()]...)
		if buffer = appendBytes(buffer, profileSample, sample); len(buffer) >= 64<<10 {
			if _, err := out.Write(buffer); err != nil {
				return err
			}
			buffer = buffer[:0]
		}
	}
	_, err := out.Write(buffer)
	return cmp.Or(w.sums.spill.err, err)
}
