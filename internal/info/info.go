// Package info is a recording's details as versioned, architecture-independent
// JSON: a recording directory's session.json, the output of perfconv --to info,
// and the metadata of exported tables. Fields are only ever added.
package info

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	// Version is the version of the format that this package writes.
	Version = 1
	// FileName is the document's name in a recording directory.
	FileName = "session.json"

	maxSize = 64 << 20
)

// Document is the whole of the JSON.
type Document struct {
	Version int `json:"version"`
	// Labels are the user's, and "source" where there are several recordings.
	Labels map[string]string `json:"labels,omitempty"`
	// Format is the container: file, pipe or directory.
	Format string `json:"format,omitempty"`
	// Complete is false while a recorder runs, and for a damaged recording.
	Complete *bool     `json:"complete,omitempty"`
	Machine  Machine   `json:"machine"`
	Recorder string    `json:"recorder,omitempty"`
	Command  []string  `json:"command,omitempty"`
	Clock    *Clock    `json:"clock,omitempty"`
	Events   []Event   `json:"events"`
	BuildIDs []BuildID `json:"build_ids,omitempty"`
	Streams  []Stream  `json:"streams,omitempty"`
	Totals   *Totals   `json:"totals,omitempty"`
}

// Machine describes where the recording was made.
type Machine struct {
	Hostname      string `json:"hostname,omitempty"`
	Release       string `json:"release,omitempty"`
	Arch          string `json:"arch,omitempty"`
	CPU           string `json:"cpu,omitempty"`
	CPUsAvailable int    `json:"cpus_available,omitempty"`
	CPUsOnline    int    `json:"cpus_online,omitempty"`
	MemoryKiB     uint64 `json:"memory_kib,omitempty"`
}

// Clock ties the samples' clock to the wall clock.
type Clock struct {
	ID       int32     `json:"id"`
	Name     string    `json:"name,omitempty"`
	TimeNs   uint64    `json:"time_ns"`
	WallTime time.Time `json:"wall_time"`
}

// Event is one event with its attr.
type Event struct {
	Name    string   `json:"name"`
	Attr    Attr     `json:"attr"`
	IDs     []uint64 `json:"ids"`
	Samples *uint64  `json:"samples,omitempty"` // SAMPLE records, where they were counted
}

// Attr spells out an attr's main fields. Bytes is all of it, little-endian.
type Attr struct {
	Type       uint32 `json:"type"`
	Config     Hex    `json:"config"`
	Period     uint64 `json:"period,omitempty"`
	Frequency  uint64 `json:"frequency,omitempty"`
	SampleType Hex    `json:"sample_type"`
	ReadFormat Hex    `json:"read_format"`
	Flags      Hex    `json:"flags"`
	Bytes      string `json:"bytes"`
}

// Hex is a 64-bit pattern, as text because JSON numbers often lose bits.
type Hex string

func toHex(v uint64) Hex { return Hex(fmt.Sprintf("%#x", v)) }

// BuildID is one entry of the build-id table.
type BuildID struct {
	ID         string `json:"id"`
	Path       string `json:"path"`
	MachinePID int32  `json:"machine_pid,omitempty"`
}

// Stream is one data.N file.
type Stream struct {
	File  string `json:"file"`
	CPU   *int   `json:"cpu,omitempty"`
	Bytes int64  `json:"bytes"`
	Lost  uint64 `json:"lost"`
}

// Totals is what reading the whole recording shows.
type Totals struct {
	Records     uint64 `json:"records"`
	Samples     uint64 `json:"samples"`
	Lost        uint64 `json:"lost"`
	FirstTimeNs uint64 `json:"first_time_ns,omitempty"`
	LastTimeNs  uint64 `json:"last_time_ns,omitempty"`
}

var clockNames = map[int32]string{0: "realtime", 1: "monotonic", 4: "monotonic_raw", 7: "boottime", 11: "tai"}

// New describes s. What concerns the container is left to the caller.
func New(s *perfdata.Session) *Document {
	d := &Document{
		Version: Version,
		Machine: Machine{
			Hostname: s.Text(perfdata.FeatureHostname), Release: s.Text(perfdata.FeatureOSRelease),
			Arch: s.Text(perfdata.FeatureArch), CPU: s.Text(perfdata.FeatureCPUDesc),
		},
		Recorder: s.Text(perfdata.FeatureVersion),
		Command:  s.Cmdline(),
		Events:   []Event{},
	}
	d.Machine.CPUsAvailable, d.Machine.CPUsOnline = s.CPUs()
	if memory := perfdata.Words(s.Features[perfdata.FeatureTotalMem]); memory.Len() > 0 {
		d.Machine.MemoryKiB = memory.At(0)
	}
	if c, ok := s.ClockData(); ok {
		d.Clock = &Clock{ID: c.ClockID, Name: clockNames[c.ClockID], TimeNs: c.Time, WallTime: time.Unix(0, int64(c.Wall)).UTC()}
	}
	for i, e := range s.Events {
		d.Events = append(d.Events, Event{Name: s.EventName(i), Attr: describeAttr(&e.Attr), IDs: append([]uint64{}, e.IDs...)})
	}
	for _, b := range s.BuildIDs {
		d.BuildIDs = append(d.BuildIDs, BuildID{ID: b.ID, Path: b.Path, MachinePID: max(b.PID, 0)})
	}
	return d
}

func describeAttr(a *perfdata.Attr) Attr {
	d := Attr{
		Type: a.Type, Config: toHex(a.Config), Period: a.SamplePeriod, SampleType: toHex(uint64(a.SampleType)),
		ReadFormat: toHex(uint64(a.ReadFormat)), Flags: toHex(uint64(a.Flags)), Bytes: hex.EncodeToString(a.Append(nil, a.Size())),
	}
	if a.Flags.Has(perfdata.FlagFreq) {
		d.Period, d.Frequency = 0, a.SamplePeriod
	}
	return d
}

// Write writes d, indented.
func (d *Document) Write(w io.Writer) error { return write(w, d) }

// WriteAll writes documents as an array, indented.
func WriteAll(w io.Writer, documents []*Document) error { return write(w, documents) }

// write also escapes the characters that JSON allows but a terminal acts on.
func write(w io.Writer, v any) error {
	var plain, safe strings.Builder
	e := json.NewEncoder(&plain)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return err
	}
	for _, c := range plain.String() {
		if c > '~' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			fmt.Fprintf(&safe, `\u%04x`, c)
		} else {
			safe.WriteRune(c)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

// Read parses a document of this or any later version.
func Read(r io.Reader) (*Document, error) {
	var d Document
	if err := json.NewDecoder(io.LimitReader(r, maxSize)).Decode(&d); err != nil {
		return nil, err
	}
	return &d, nil
}
