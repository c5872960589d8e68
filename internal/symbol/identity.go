package symbol

// An Identity is equal for two binaries, or two kernels, that give the same
// names to the same offsets, or the same reason for having none, whichever
// recordings they are of.
type Identity struct {
	image        *image
	slide        uint64
	table        placedTable
	arch, reason string
}

// Identity looks for the binary, if that has not been done.
func (b *Binary) Identity() Identity {
	if !b.Found() {
		return Identity{reason: b.err.Error()}
	}
	return Identity{image: b.image}
}

// Identity looks for the kernel's symbols, if that has not been done.
func (k *Kernel) Identity() Identity {
	k.load()
	id := Identity{image: k.vmlinux, slide: k.vmlinuxSlide, arch: k.origin.Arch}
	if k.table != nil {
		id.table = *k.table
	}
	if k.err != nil {
		id.reason = k.err.Error()
	}
	return id
}
