package perfdata

import (
	"math/bits"
	"slices"
)

// This file turns big-endian bytes little-endian in place. RAW, stack and AUX
// bytes, and tracing data, which states its own order, stay as they are.

// swapShapes describes each record's body up to its last number; see walkShape.
var swapShapes = map[Type]string{
	TypeMmap: "44888", TypeLost: "88", TypeComm: "44", TypeExit: "44448", TypeThrottle: "888",
	TypeUnthrottle: "888", TypeFork: "44448", TypeRead: "44*", TypeMmap2: "44888448844", TypeAux: "888",
	TypeItraceStart: "44", TypeLostSamples: "8", TypeSwitch: "", TypeSwitchCPUWide: "44",
	TypeNamespaces: "44*", TypeKsymbol: "8422", TypeBPFEvent: "224", TypeCgroup: "8", TypeTextPoke: "822",
	TypeAuxOutputHWID: "8", TypeCallchainDeferred: "*",
	TypeEventType: "8", TypeTracingData: "4", TypeBuildID: "4", TypeFinishedRound: "", TypeIDIndex: "*",
	TypeAuxtraceInfo: "44*", TypeAuxtrace: "8884444", TypeAuxtraceError: "44444488",
	TypeThreadMap: "8(81111111111111111)", TypeStatConfig: "*", TypeStat: "844888", TypeStatRound: "88",
	TypeTimeConv: "88888", TypeCompressed: "", TypeFinishedInit: "", TypeCompressed2: "8",
}

func swapShape(b []byte, shape string) {
	c := cursor{b: b}
	c.walkShape(shape, true)
}

// SwapHeader converts the header of a big-endian record.
func (r Record) SwapHeader() { swapShape(r, "422") }

// SwapAttr converts the big-endian attr that b starts with.
func SwapAttr(b []byte) {
	if len(b) < minAttrSize {
		return
	}
	swapShape(b, "44")
	size := min(max(int(le.Uint32(b[4:])&0xffff), minAttrSize), len(b))
	swapShape(b[8:40], "*")
	for i := 40; i < 48; i++ { // bit fields run from the top of each byte
		b[i] = bits.Reverse8(b[i])
	}
	const precise = 3 << 15 // a two-bit number, whose own bits were in order
	if flags := le.Uint64(b[40:]); bits.OnesCount64(flags&precise) == 1 {
		le.PutUint64(b[40:], flags^precise)
	}
	swapShape(b[48:size], "44888844842244*")
}

// SwapFeature converts a big-endian feature section, and reports whether it
// knew how. Without that the section is of no use in a little-endian file.
// cpus is the machine's number of available CPUs.
func SwapFeature(f Feature, section []byte, cpus int) bool {
	c := cursor{b: section}
	switch f {
	case FeatureBuildID:
		for len(c.b) >= HeaderSize {
			swapShape(c.b, "4224")
			c.bytes(uint64(max(Record(c.b).Size(), HeaderSize)))
		}
	case FeatureEventDesc:
		for n, size := c.number(4, true), c.number(4, true); n > 0 && !c.short; n-- {
			SwapAttr(c.bytes(size))
			ids := c.number(4, true)
			c.walkShape("s", true)
			swapShape(c.array(ids, 8), "*")
		}
	case FeatureCPUTopology:
		c.walkShape(features[f].shape, true)
		for _, table := range []string{"44", "4"} { // cores and sockets, then dies
			for n := cpus; n > 0 && !c.short; n-- {
				c.walkShape(table, true)
			}
			c.walkShape("4(s)", true)
		}
	case FeatureBPFProgInfo: // its entries hold machine code and the kernel's own structs
		return c.number(4, true) == 0
	default:
		if f >= FeatureFirstNew {
			return len(section) == 0
		}
		c.walkShape(features[f].shape, true)
	}
	return true
}

// SwapBody converts the body of a big-endian record whose header has been
// converted, and reports whether it knew how. r must end at its Size.
// cpus is as for SwapFeature.
func (d *Decoder) SwapBody(r Record, cpus int) bool {
	body := r[HeaderSize:]
	c := cursor{b: body}
	switch t := r.Type(); t {
	case TypeSample:
		return d.swapSample(r)
	case TypeAttr:
		SwapAttr(body)
		_, size, err := ParseAttr(body)
		swapShape(body[size:], "*")
		return err == nil
	case TypeFeature:
		f := c.number(8, true)
		return f < FeatureBits && SwapFeature(Feature(f), c.b, cpus)
	case TypeCPUMap:
		c.cpuMap(true)
	case TypeEventUpdate:
		kind := c.number(8, true)
		c.number(8, true)
		switch kind {
		case updateScale:
			c.number(8, true)
		case updateCPUs:
			c.cpuMap(true)
		}
	default:
		shape, ok := swapShapes[t]
		if t == TypeMmap2 && r.Misc()&misc14 != 0 {
			shape = "44888" + "111111111111111111111111" + "44"
		}
		if ok && t.FromKernel() {
			body, ok = d.swapTrailer(body)
		}
		swapShape(body, shape)
		return ok
	}
	return true
}

// swappedLayout finds the layout by a still big-endian id at offset at of b.
func (d *Decoder) swappedLayout(b []byte, at int, needID bool) *layout {
	event := min(0, len(d.layouts)-1)
	if needID {
		if at < 0 || at+8 > len(b) {
			return nil
		}
		event = d.EventByID(bits.ReverseBytes64(le.Uint64(b[at:])))
	}
	if event < 0 {
		return nil
	}
	return &d.layouts[event]
}

// swapTrailer returns the body without its trailer.
func (d *Decoder) swapTrailer(body []byte) ([]byte, bool) {
	l := d.swappedLayout(body, len(body)-d.trailerID, d.trailerID > 0)
	if l == nil {
		return nil, false
	}
	t := l.trailerType()
	start := len(body) - 8*t.count(trailerFields)
	if start < 0 {
		return nil, false
	}
	c := cursor{b: body[start:]}
	c.swapFields(t, SampleTID, SampleTime, SampleID, SampleStreamID, SampleCPU, SampleIdentifier)
	return body[:start], true
}

func (c *cursor) swapFields(t SampleType, fields ...SampleType) {
	for _, f := range fields {
		if t.Has(f & (SampleTID | SampleCPU)) {
			c.walkShape("44", true)
		} else if t.Has(f) {
			c.number(8, true)
		}
	}
}

func (d *Decoder) swapSample(r Record) bool {
	l := d.swappedLayout(r, d.sampleID, d.sampleID > 0)
	if l == nil {
		return false
	}
	t, c := l.SampleType, r.body()
	c.swapFields(t, SampleIdentifier, SampleIP, SampleTID, SampleTime, SampleAddr, SampleID, SampleStreamID, SampleCPU, SamplePeriod)
	if t.Has(SampleRead) {
		if l.ReadFormat&ReadGroup != 0 && len(c.b) >= 8 {
			slices.Reverse(c.b[:8]) // the count, which readBlock needs
			block := c.readBlock(l.ReadFormat)
			swapShape(block[min(8, len(block)):], "*")
		} else {
			swapShape(c.readBlock(l.ReadFormat), "*")
		}
	}
	if t.Has(SampleCallchain) {
		c.walkShape("8(8)", true)
	}
	if t.Has(SampleRaw) {
		c.walkShape("s", true)
	}
	if t.Has(SampleBranchStack) {
		l.swapBranches(&c)
	}
	regs := func(field SampleType, mask uint64) {
		if !t.Has(field) {
			return
		}
		abi := c.number(8, true)
		if abi != 0 {
			swapShape(c.array(uint64(bits.OnesCount64(mask)), 8), "*")
		}
		c.short = c.short || abi >= abiSIMD // only little-endian machines have that
	}
	regs(SampleRegsUser, l.SampleRegsUser)
	if t.Has(SampleStackUser) && len(c.bytes(c.number(8, true))) > 0 {
		c.number(8, true)
	}
	c.swapFields(t, SampleWeight|SampleWeightStruct, SampleDataSrc, SampleTransaction)
	regs(SampleRegsIntr, l.SampleRegsIntr)
	c.swapFields(t, SamplePhysAddr, SampleCgroup, SampleDataPageSize, SampleCodePageSize, SampleAux)
	return !c.short
}

func (l *layout) swapBranches(c *cursor) {
	n := c.number(8, true)
	if l.BranchSampleType&BranchHWIndex != 0 {
		c.number(8, true)
	}
	entries := c.array(n, 24)
	swapShape(entries, "*")
	for at := 16; at < len(entries); at += 24 {
		// The bit fields of struct perf_branch_entry run from the top bit down.
		from, to, shift := le.Uint64(entries[at:]), uint64(0), 0
		for _, width := range [...]int{1, 1, 1, 1, 16, 4, 2, 4, 3, 31} {
			to |= from >> (64 - shift - width) & (1<<width - 1) << shift
			shift += width
		}
		le.PutUint64(entries[at:], to)
	}
	if l.branchCounters {
		swapShape(c.array(n, 8), "*")
	}
}
