package framing

import (
	"math/bits"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// This file turns big-endian bytes little-endian in place. RAW, stack and AUX
// bytes, and tracing data, which states its own order, stay as they are.

// swapShapes describes each record's body up to its last number; see codec.Cursor.Walk.
var swapShapes = map[perfdata.Type]string{
	perfdata.TypeMmap: "44888", perfdata.TypeLost: "88", perfdata.TypeComm: "44", perfdata.TypeExit: "44448", perfdata.TypeThrottle: "888",
	perfdata.TypeUnthrottle: "888", perfdata.TypeFork: "44448", perfdata.TypeRead: "44*", perfdata.TypeMmap2: "44888448844", perfdata.TypeAux: "888",
	perfdata.TypeItraceStart: "44", perfdata.TypeLostSamples: "8", perfdata.TypeSwitch: "", perfdata.TypeSwitchCPUWide: "44",
	perfdata.TypeNamespaces: "44*", perfdata.TypeKsymbol: "8422", perfdata.TypeBPFEvent: "224", perfdata.TypeCgroup: "8", perfdata.TypeTextPoke: "822",
	perfdata.TypeAuxOutputHWID: "8", perfdata.TypeCallchainDeferred: "*",
	perfdata.TypeEventType: "8", perfdata.TypeTracingData: "4", perfdata.TypeBuildID: "4", perfdata.TypeFinishedRound: "", perfdata.TypeIDIndex: "*",
	perfdata.TypeAuxtraceInfo: "44*", perfdata.TypeAuxtrace: "8884444", perfdata.TypeAuxtraceError: "44444488",
	perfdata.TypeThreadMap: "8(81111111111111111)", perfdata.TypeStatConfig: "*", perfdata.TypeStat: "844888", perfdata.TypeStatRound: "88",
	perfdata.TypeTimeConv: "88888", perfdata.TypeCompressed: "", perfdata.TypeFinishedInit: "", perfdata.TypeCompressed2: "8",
}

const miscMmapBuildID = 1 << 14

func swapShape(b []byte, shape string) {
	c := codec.Cursor{Rest: b}
	c.Walk(shape, true)
}

// SwapHeader converts the header of a big-endian record.
func SwapHeader(r perfdata.Record) { swapShape(r, "422") }

// SwapAttr converts the big-endian attr that b starts with.
func SwapAttr(b []byte) {
	const minAttrSize = 64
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
func SwapFeature(f perfdata.Feature, section []byte, cpus int) bool {
	c := codec.Cursor{Rest: section}
	switch f {
	case perfdata.FeatureBuildID:
		for len(c.Rest) >= perfdata.HeaderSize {
			swapShape(c.Rest, "4224")
			c.Bytes(uint64(max(perfdata.Record(c.Rest).Size(), perfdata.HeaderSize)))
		}
	case perfdata.FeatureEventDesc:
		for n, size := c.Number(4, true), c.Number(4, true); n > 0 && !c.Short; n-- {
			SwapAttr(c.Bytes(size))
			ids := c.Number(4, true)
			c.Walk("s", true)
			swapShape(c.Array(ids, 8), "*")
		}
	case perfdata.FeatureCPUTopology:
		c.Walk(codec.FeatureShape(f.String()), true)
		for _, table := range []string{"44", "4"} { // cores and sockets, then dies
			for n := cpus; n > 0 && !c.Short; n-- {
				c.Walk(table, true)
			}
			c.Walk("4(s)", true)
		}
	case perfdata.FeatureBPFProgInfo: // its entries hold machine code and the kernel's own structs
		return c.Number(4, true) == 0
	default:
		if f >= container.FeatureFirstNew {
			return len(section) == 0
		}
		c.Walk(codec.FeatureShape(f.String()), true)
	}
	return true
}

// SwapBody converts the body of a big-endian record whose header has been
// converted, and reports whether it knew how. r must end at its Size.
// cpus is as for SwapFeature.
func (d *Checker) SwapBody(r perfdata.Record, cpus int) bool {
	body := r[perfdata.HeaderSize:]
	c := codec.Cursor{Rest: body}
	switch t := r.Type(); t {
	case perfdata.TypeSample:
		return d.swapSample(r)
	case perfdata.TypeAttr:
		SwapAttr(body)
		_, size, err := perfdata.ParseAttr(body)
		swapShape(body[size:], "*")
		return err == nil
	case perfdata.TypeFeature:
		f := c.Number(8, true)
		return f < container.FeatureBits && SwapFeature(perfdata.Feature(f), c.Rest, cpus)
	case perfdata.TypeCPUMap:
		c.CPUMap(true)
	case perfdata.TypeEventUpdate:
		kind := c.Number(8, true)
		c.Number(8, true)
		switch kind {
		case codec.UpdateScale:
			c.Number(8, true)
		case codec.UpdateCPUs:
			c.CPUMap(true)
		}
	default:
		shape, ok := swapShapes[t]
		if t == perfdata.TypeMmap2 && r.Misc()&miscMmapBuildID != 0 {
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

// swapTrailer returns the body without its trailer.
func (d *Checker) swapTrailer(body []byte) ([]byte, bool) {
	if len(d.layouts) > 1 && d.trailerID == 0 { // no event has a trailer
		return body, true
	}
	l := d.layoutAt(body, len(body)-d.trailerID, true)
	if l == nil {
		return nil, false
	}
	var t perfdata.SampleType
	if l.Flags.Has(perfdata.FlagSampleIDAll) {
		t = l.SampleType & fixedFields &^ (perfdata.SampleIP | perfdata.SampleAddr | perfdata.SamplePeriod)
	}
	start := len(body) - sizeOf(t)
	if start < 0 {
		return nil, false
	}
	c := codec.Cursor{Rest: body[start:]}
	swapFields(&c, t, perfdata.SampleTID, perfdata.SampleTime, perfdata.SampleID, perfdata.SampleStreamID, perfdata.SampleCPU, perfdata.SampleIdentifier)
	return body[:start], true
}

func swapFields(c *codec.Cursor, t perfdata.SampleType, fields ...perfdata.SampleType) {
	for _, f := range fields {
		if t.Has(f & (perfdata.SampleTID | perfdata.SampleCPU)) {
			c.Walk("44", true)
		} else if t.Has(f) {
			c.Number(8, true)
		}
	}
}

func (d *Checker) swapSample(r perfdata.Record) bool {
	l := d.layoutAt(r, d.sampleID, true)
	if l == nil {
		return false
	}
	t, c := l.SampleType, codec.Cursor{Rest: r[perfdata.HeaderSize:]}
	swapFields(&c, t, perfdata.SampleIdentifier, perfdata.SampleIP, perfdata.SampleTID, perfdata.SampleTime, perfdata.SampleAddr, perfdata.SampleID, perfdata.SampleStreamID, perfdata.SampleCPU, perfdata.SamplePeriod)
	if t.Has(perfdata.SampleRead) {
		swapRead(&c, l.ReadFormat)
	}
	if t.Has(perfdata.SampleCallchain) {
		c.Walk("8(8)", true)
	}
	if t.Has(perfdata.SampleRaw) {
		c.Walk("s", true)
	}
	if t.Has(perfdata.SampleBranchStack) {
		l.swapBranches(&c)
	}
	regs := func(field perfdata.SampleType, mask uint64) {
		if !t.Has(field) {
			return
		}
		abi := c.Number(8, true)
		if abi != 0 {
			swapShape(c.Array(uint64(bits.OnesCount64(mask)), 8), "*")
		}
		c.Short = c.Short || abi > 3 // only little-endian machines have SIMD registers here
	}
	regs(perfdata.SampleRegsUser, l.SampleRegsUser)
	if t.Has(perfdata.SampleStackUser) && len(c.Bytes(c.Number(8, true))) > 0 {
		c.Number(8, true)
	}
	swapFields(&c, t, perfdata.SampleWeight|perfdata.SampleWeightStruct, perfdata.SampleDataSrc, perfdata.SampleTransaction)
	regs(perfdata.SampleRegsIntr, l.SampleRegsIntr)
	swapFields(&c, t, perfdata.SamplePhysAddr, perfdata.SampleCgroup, perfdata.SampleDataPageSize, perfdata.SampleCodePageSize, perfdata.SampleAux)
	return !c.Short
}

func swapRead(c *codec.Cursor, f perfdata.ReadFormat) {
	n := uint64(1)
	if f&perfdata.ReadGroup != 0 {
		n = c.Number(8, true)
	}
	swapShape(c.Array(uint64(bits.OnesCount64(uint64(f&(perfdata.ReadTimeEnabled|perfdata.ReadTimeRunning)))), 8), "*")
	swapShape(c.Array(n, uint64(8+8*bits.OnesCount64(uint64(f&(perfdata.ReadID|perfdata.ReadLost))))), "*")
}

func (l *layout) swapBranches(c *codec.Cursor) {
	n := c.Number(8, true)
	if l.BranchSampleType&perfdata.BranchHWIndex != 0 {
		c.Number(8, true)
	}
	entries := c.Array(n, 24)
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
	if l.BranchSampleType&perfdata.BranchCounters != 0 {
		swapShape(c.Array(n, 8), "*")
	}
}
