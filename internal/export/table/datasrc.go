package table

import "cmp"

// A flagSet is a part of union perf_mem_data_src: bits from shift on, with their names.
type flagSet struct {
	shift uint
	names []string
}

// in returns the names of the bits that are set in src, joined by "|". Only
// for several, which is rare, does it allocate.
func (f *flagSet) in(src uint64) (text string) {
	for bit, name := range f.names {
		if src>>f.shift>>bit&1 != 0 {
			text = join(text, name)
		}
	}
	return text
}

func join(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "|" + b
}

// The rest of union perf_mem_data_src.
const (
	memLevelShift, memLockShift, memTLBShift, memLevelNumberShift, memRemoteShift, memHopsShift = 5, 24, 26, 33, 37, 43
	// Bits of the level, the lock and the TLB.
	memUnknown, memHit, memMiss, memLocked = 1, 2, 4, 2
	// memOldRemote are the older level bits that mean another node's memory or cache.
	memOldRemote = 0xf00
)

var (
	memOps        = flagSet{1, []string{"load", "store", "prefetch", "exec"}}
	memOldLevels  = flagSet{memLevelShift + 3, []string{"L1", "LFB", "L2", "L3", "RAM", "RAM", "RAM", "cache", "cache", "IO", "uncached"}}
	memSnoops     = flagSet{20, []string{"none", "hit", "miss", "hitm"}}
	memNewSnoops  = flagSet{38, []string{"forward", "peer"}}
	memTLBLevels  = flagSet{memTLBShift + 3, []string{"L1", "L2", "walker", "fault"}}
	memBlocks     = flagSet{41, []string{"data", "address"}}
	memLevelNames = [16]string{1: "L1", "L2", "L3", "L4", "L2-MHB", "MSC", "L0", "uncached", "CXL", "IO", "cache", "LFB", "RAM", "PMEM"}
	memHopNames   = [8]string{1: "core", "node", "socket", "board"}
)

func newDataSrc() *Column {
	return newColumn("data_src", Struct,
		newColumn("op", String), newColumn("level", String), newColumn("hit", Bool), newColumn("remote", Bool), newColumn("hops", String),
		newColumn("snoop", String), newColumn("tlb", String), newColumn("tlb_hit", Bool), newColumn("locked", Bool),
		newColumn("blocked", String), newColumn("raw", Uint64))
}

// addDataSrc fills newDataSrc's fields, in their order.
func addDataSrc(c *Column, src uint64) {
	fields := c.Children
	next := func() *Column {
		field := fields[0]
		fields = fields[1:]
		return field
	}
	hit := func(bits uint64) { next().addBoolIf(bits&(memHit|memMiss) != 0, bits&memHit != 0) }
	level := cmp.Or(memLevelNames[src>>memLevelNumberShift&15], memOldLevels.in(src))
	next().addName(memOps.in(src))
	next().addName(level)
	hit(src >> memLevelShift)
	remote := src>>memRemoteShift&1 != 0 || src>>memLevelShift&memOldRemote != 0
	next().addBoolIf(remote || level != "", remote)
	next().addName(memHopNames[src>>memHopsShift&7])
	next().addName(join(memSnoops.in(src), memNewSnoops.in(src)))
	next().addName(memTLBLevels.in(src))
	hit(src >> memTLBShift)
	next().addBoolIf(src>>memLockShift&memUnknown == 0 && src != 0, src>>memLockShift&memLocked != 0)
	next().addName(memBlocks.in(src))
	next().addInt(int64(src))
}
