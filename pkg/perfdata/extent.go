package perfdata

import (
	"bytes"
	"encoding/binary"
)

// A record may be longer than this package can explain, as a newer writer or
// padding makes it. But if the excess is the next record, then a damaged size
// is about to swallow that.

// nextSize returns the size in the header of a known type that b starts with,
// or 0. Either byte order counts, as SwapBody leaves an excess as it is.
func nextSize(b []byte) int {
	switch be := binary.BigEndian; {
	case len(b) < HeaderSize:
	case Record(b).Type().Known() && Record(b).Size() >= HeaderSize:
		return Record(b).Size()
	case Type(be.Uint32(b)).Known() && be.Uint16(b[6:]) >= HeaderSize:
		return int(be.Uint16(b[6:]))
	}
	return 0
}

// sidebandFits checks a kernel-type record of a known type whose trailer starts at the given offset.
func sidebandFits(r Record, trailer int) bool {
	t := r.Type()
	end := HeaderSize + types[t].body
	if len(r)%8 != 0 || trailer < end {
		return false
	}
	c := cursor{b: r[end:trailer]}
	switch t {
	case TypeMmap, TypeMmap2, TypeComm, TypeCgroup:
		n := bytes.IndexByte(c.b, 0)
		if n < 0 {
			return false
		}
		c.bytes(uint64(align(n+1, 8)))
	case TypeNamespaces:
		c.array(le.Uint64(r[end-8:]), 16)
	case TypeCallchainDeferred:
		c.array(le.Uint64(r[end-8:]), 8)
	case TypeRead, TypeKsymbol, TypeBPFEvent, TypeTextPoke: // see trailerFromFront
		return true
	}
	return !c.short && nextSize(r[len(r)-len(c.b):]) == 0
}

// toolRecordFits checks a tool record of a known type, and the counts in it that perf would trust.
func toolRecordFits(r Record) bool {
	if r.Size()-HeaderSize < types[r.Type()].body {
		return false
	}
	c := cursor{b: r[HeaderSize:r.Size()]}
	switch r.Type() {
	case TypeIDIndex:
		c.array(c.u64(), idEntrySize)
	case TypeThreadMap:
		c.array(c.u64(), 24)
	case TypeStatConfig:
		c.array(c.u64(), 16)
	case TypeCPUMap:
		c.cpuMap(false)
		c.bytes(uint64(len(c.b) % 8))
	case TypeTimeConv:
		c.bytes(uint64(min(len(c.b), 48)))
	case TypeEventUpdate:
		if kind, _ := c.u64(), c.u64(); kind == updateCPUs {
			c.cpuMap(false)
		} else if kind == updateUnit || kind == updateName {
			c.terminated()
		}
		return !c.short
	case TypeFinishedRound, TypeFinishedInit:
		return len(r) == HeaderSize
	case TypeAttr:
		_, _, err := ParseAttr(c.b)
		return err == nil
	default:
		return true
	}
	return !c.short && nextSize(c.b) == 0
}

// cpuMap steps over a list, a mask or a range of CPUs, like walkShape.
func (c *cursor) cpuMap(swap bool) {
	switch c.number(2, swap) {
	case 0:
		c.walkShape("2(2)", swap)
	case 1:
		n, size := c.number(2, swap), c.number(2, swap)
		if size == 8 {
			c.bytes(4)
		}
		for c.short = c.short || size != 4 && size != 8; n > 0 && !c.short; n-- {
			c.number(size, swap)
		}
	case 2:
		c.walkShape("1122", swap)
	}
}
