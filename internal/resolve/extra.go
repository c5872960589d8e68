package resolve

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/tracepoint"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// An Extra is the fields of a sample that most recordings do not have. Its
// Sample's Fields says which were recorded.
type Extra struct {
	Addr, PhysAddr               uint64
	Weight, DataSrc, Transaction uint64
	DataPageSize, CodePageSize   uint64
	CgroupID                     uint64
	Cgroup                       int32 // its path, in Catalog.Strings, or None
	Raw                          []byte
	Format                       *tracepoint.Format // of Raw, if it is a tracepoint's
	UserRegs, IntrRegs           perfdata.Words
	Branches                     []Branch
}

// A Branch is struct perf_branch_entry, with the locations of its two ends.
type Branch struct {
	From, To, Flags          uint64
	FromLocation, ToLocation int32
}

// extras is what a pass keeps in order to fill in Extras.
type extras struct {
	cgroups map[uint64]int32
	formats []*tracepoint.Format // by event
}

// addExtras gives p.sample's extra fields to the rows that were just made of it.
func (p *pass) addExtras(event int, place machine.Place) {
	s, b := &p.sample, p.out.batch
	e := Extra{
		Addr: s.Addr, PhysAddr: s.PhysAddr, Weight: s.Weight, DataSrc: s.DataSrc, Transaction: s.Transaction,
		DataPageSize: s.DataPageSize, CodePageSize: s.CodePageSize, CgroupID: s.Cgroup, Cgroup: None,
		Raw: b.keep(s.Raw), Format: p.format(event), IntrRegs: b.keep(s.RegsIntr.Values),
	}
	if !s.Fields.Has(perfdata.SampleStackUser) { // else they were recorded for the unwinder
		e.UserRegs = b.keep(s.RegsUser.Values)
	}
	if b.Extras == nil {
		b.Extras = make([]Extra, 0, batchSamples)
	}
	if path, ok := p.cgroups[s.Cgroup]; ok {
		e.Cgroup = path
	}
	first := len(b.branches)
	p.locator.Reset(place, perfdata.ModeUnknown)
	for words := s.Branches; words.Len() >= 3; words = words[3*8:] {
		from, to := words.At(0), words.At(1)
		b.branches = append(b.branches, Branch{from, to, words.At(2), p.locateAnywhere(from, place), p.locateAnywhere(to, place)})
	}
	e.Branches = slices.Clip(b.branches[first:])
	for len(b.Extras) < len(b.Samples) {
		b.Extras = append(b.Extras, e)
	}
}

// addAddresses gives an address to each location of the stack that was just
// made of chain, or else of row's ip alone.
func (b *Batch) addAddresses(chain perfdata.Words, row *Sample) {
	for i := 0; i < chain.Len() && chain.At(i) != perfdata.ContextUserDeferred && len(b.addresses) < int(row.stackEnd); i++ {
		if addr := chain.At(i); addr < perfdata.ContextMin {
			b.addresses = append(b.addresses, addr)
		}
	}
	for len(b.addresses) < int(row.stackEnd) {
		b.addresses = append(b.addresses, row.IP)
	}
}

// keep copies borrowed bytes to where they live as long as the batch.
func (b *Batch) keep(data []byte) []byte {
	b.bytes = append(b.bytes, data...)
	return slices.Clip(b.bytes[len(b.bytes)-len(data):])
}

func (p *pass) locateAnywhere(addr uint64, place machine.Place) int32 {
	p.locator.FindAnywhere(addr)
	key, _ := p.exact(place, addr)
	return p.location(key)
}

func (p *pass) format(event int) *tracepoint.Format {
	if event >= len(p.formats) {
		known := tracepoint.Formats(p.model.Session)
		for _, e := range p.model.Events[len(p.formats):] {
			var format *tracepoint.Format
			if e.Attr.Type == perfdata.PMUTracepoint {
				format = known[e.Attr.Config]
			}
			p.formats = append(p.formats, format)
		}
	}
	return p.formats[event]
}

func (p *pass) addCgroup(r perfdata.Record) {
	if p.cgroups == nil {
		p.cgroups = map[uint64]int32{}
	}
	id, path := r.Cgroup()
	p.cgroups[id] = intern(p.strings, &p.catalog.Strings, path)
}
