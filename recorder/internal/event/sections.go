package event

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

var le = binary.LittleEndian

// PMUMappings returns the PMU_MAPPINGS feature: each PMU's Attr.Type and name.
func (c *Catalog) PMUMappings() []byte {
	pmus := c.pmus()
	b := le.AppendUint32(nil, uint32(len(pmus)))
	for _, p := range pmus {
		name := make([]byte, (len(p.name)+64)&^63)
		copy(name, p.name)
		b = append(le.AppendUint32(le.AppendUint32(b, p.kind), uint32(len(name))), name...)
	}
	return b
}

// TracingData returns the TRACING_DATA feature, from which readers decode the
// given values of Event.Tracepoint. perf's tracing_data_get defines its layout.
func (c *Catalog) TracingData(tracepoints []string) ([]byte, error) {
	tracefs, err := c.Tracefs()
	if err != nil {
		return nil, err
	}
	systems := map[string][]string{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(tracepoints))) {
		systems[path.Dir(name)] = append(systems[path.Dir(name)], name)
	}
	const littleEndian, longSize = 0, 8
	b := le.AppendUint32(append([]byte("\x17\x08\x44tracing0.6\x00"), littleEndian, longSize), uint32(os.Getpagesize()))
	file := func(name string) {
		text, failure := fs.ReadFile(tracefs, "events/"+name)
		if failure != nil {
			err = fmt.Errorf("%w: in tracefs: %w; run as root", ErrUnavailable, failure)
		}
		b = append(le.AppendUint64(b, uint64(len(text))), text...)
	}
	system := func(name string) {
		b = le.AppendUint32(b, uint32(len(systems[name])))
		for _, tracepoint := range systems[name] {
			file(tracepoint + "/format")
		}
	}
	for _, name := range []string{"header_page", "header_event"} {
		b = append(b, name+"\x00"...)
		file(name)
	}
	system("ftrace")
	delete(systems, "ftrace")
	b = le.AppendUint32(b, uint32(len(systems)))
	for _, name := range slices.Sorted(maps.Keys(systems)) {
		b = append(b, name+"\x00"...)
		system(name)
	}
	// Its kallsyms and saved_cmdlines stay empty: the recording names both itself.
	printk, _ := fs.ReadFile(tracefs, "printk_formats") // only constant strings in fields need it
	b = append(le.AppendUint32(le.AppendUint32(b, 0), uint32(len(printk))), printk...)
	return le.AppendUint64(b, 0), err
}
