package codec

// BPFEntries splits BPF_PROG_INFO, if programs is set, or else BPF_BTF. Each is a
// U32 count, then that many entries.
func BPFEntries(programs bool, section []byte) [][]byte {
	shape := "4s"
	if programs {
		shape = "p"
	}
	c := Cursor{Rest: section}
	var entries [][]byte
	for n := c.U32(); n > 0; n-- {
		start := c.Rest
		if c.Walk(shape, false); c.Short {
			break
		}
		entries = append(entries, start[:len(start)-len(c.Rest)])
	}
	return entries
}

// BPFID returns the kernel's id of an entry's program or BTF.
func BPFID(programs bool, entry []byte) uint32 {
	c := Cursor{Rest: entry}
	if programs {
		c.Bytes(16 + 4) // the entry's header, then bpf_prog_info.type
	}
	return c.U32()
}
