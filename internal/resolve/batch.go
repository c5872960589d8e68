// Package resolve turns records into samples with names, in batches.
//
// Samples are counted as perf script counts them: a group read gives one for
// each member whose counter moved. Names, binaries and code locations are
// numbered once, in a [Catalog], and each distinct location is looked up once,
// so memory follows the number of distinct things and not the recording's length.
package resolve

import (
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// None is the index of something that was not recorded or is not known.
const None = -1

// A Batch is consecutive samples of one recording.
type Batch struct {
	Recording *Recording
	// Catalog holds at least all that the samples refer to.
	Catalog Catalog
	Samples []Sample
	// Stacks holds the samples' locations and no others, in their order; see Stack.
	Stacks []int32
	// Extras has one for each sample if the Input asks for them.
	Extras []Extra

	bytes     []byte // what Extras point into
	branches  []Branch
	addresses []uint64 // beside Stacks
}

func (b *Batch) reset() {
	b.Samples, b.Stacks, b.Extras = b.Samples[:0], b.Stacks[:0], b.Extras[:0]
	b.bytes, b.branches, b.addresses = b.bytes[:0], b.branches[:0], b.addresses[:0]
}

func (b *Batch) full() bool {
	return len(b.Samples) >= batchSamples || len(b.Stacks)+(len(b.branches)+len(b.addresses))*8+len(b.bytes)/4 >= batchFrames
}

// Stack returns a sample's locations, leaf first. It is never empty.
func (b *Batch) Stack(s *Sample) []int32 { return b.Stacks[s.stackStart:s.stackEnd] }

// Addresses returns where each of a sample's locations was at run time, if the Input asks for that.
func (b *Batch) Addresses(s *Sample) []uint64 { return b.addresses[s.stackStart:s.stackEnd] }

// A Recording is what a batch's samples have in common.
type Recording struct {
	Name     string
	Host     int32 // in Catalog.Strings
	Clock    perfdata.ClockData
	HasClock bool
	Labels   []Label
}

// A Label is a value that all of a recording's rows carry.
type Label struct{ Key, Value string }

// A Sample is one row. Fields says which of its values were recorded.
type Sample struct {
	Time, Period, IP uint64
	Fields           perfdata.SampleType
	PID, TID, CPU    int32
	MachinePID, VCPU int32 // None on the host, or if not known
	Event            int32 // in Catalog.Events
	Comm, Process    int32 // the thread's and its leader's name, in Catalog.Strings
	Leaf             int32 // IP's location
	Mode             perfdata.Mode

	stackStart, stackEnd int32
}

// A Catalog numbers what samples refer to. Its slices only ever grow, and their
// elements never change, so a copy is a snapshot that another goroutine may read.
// All of its text is valid UTF-8.
type Catalog struct {
	Strings   []string // names of hosts, threads and events
	Names     []string // names of functions, and stand-ins such as "[libc.so.6]"
	Events    []Event
	Objects   []Object
	Locations []Location
	Frames    []Frame
}

// An Event is the events of one name, in all recordings.
type Event struct {
	Name string
	Attr perfdata.Attr // the first such event's
}

// An Object is a binary, a kernel, or anything else that holds code.
type Object struct {
	Kind          machine.Kind
	Path, BuildID string
	// Mapping is the first through which it was reached, without its File.
	Mapping   machine.Mapping
	Reference string // a kernel's; see machine.File
}

// InFile reports whether the offsets of its locations are in a file, and not addresses.
func (o *Object) InFile() bool { return o.Kind == machine.KindBinary || o.Kind == machine.KindVDSO }

// Unknown is the location of every address that lies in no mapping.
const Unknown = 0

// A Location is one place in an object's code.
type Location struct {
	Object int32 // None for Unknown
	// Symbol is in Catalog.Names, or None. Without one the only frame has a stand-in name.
	Symbol int32
	// Offset is in the file; in kernel code and anonymous memory it is the address.
	Offset uint64
	// Caller is set for a return address, whose frames are those of the call before it.
	Caller bool

	firstFrame, frameEnd int32
}

// A Frame is one function, inlined or not, that is active at a location.
type Frame struct {
	Name            int32 // in Catalog.Names
	Line, StartLine int32
	Linkage, File   string
}

// FramesOf returns a location's frames, innermost first. There is at least one.
func (c *Catalog) FramesOf(l *Location) []Frame { return c.Frames[l.firstFrame:l.frameEnd] }

// A Sink takes batches, in order, on one goroutine. It must not keep a batch's
// Samples, Stacks or Extras.
type Sink interface {
	Write(*Batch) error
	// Close finishes the output.
	Close() error
}
