package table

import "github.com/perfpipe/perfpipe/internal/resolve"

// frames fills the frames column, which has an item for each of stack's.
type frames struct {
	lists                                *Column
	function, binary, buildID            remap
	address, offset, file, line, inlined *Column
}

func newFrames(t *Table, c *catalog) *frames {
	f := &frames{
		function: c.names(newColumn("function", String)), address: newColumn("address", Uint64),
		binary: c.paths(newColumn("binary", String)), buildID: c.buildIDs(newColumn("build_id", String)),
		offset: newColumn("file_offset", Uint64), file: newColumn("file", String), line: newColumn("line", Int32),
		inlined: newColumn("inlined", Bool),
	}
	f.lists = t.attach(listOf("frames", Struct, f.function.Column, f.address, f.binary.Column, f.buildID.Column, f.offset, f.file, f.line, f.inlined))
	return f
}

func (f *frames) add(b *resolve.Batch) {
	c := &b.Catalog
	for i := range b.Samples {
		addresses := b.Addresses(&b.Samples[i])
		for j, location := range b.Stack(&b.Samples[i]) {
			f.addLocation(c, &c.Locations[location], addresses[j])
		}
		f.lists.endList()
	}
}

func (f *frames) addLocation(c *resolve.Catalog, l *resolve.Location, address uint64) {
	frames := c.FramesOf(l)
	for i := range frames {
		frame := &frames[i]
		if l.Symbol == resolve.None {
			f.function.addNull()
		} else {
			f.function.add(frame.Name)
		}
		f.address.addIntIf(address != 0, int64(address))
		f.binary.add(l.Object)
		f.buildID.add(l.Object)
		f.offset.addIntIf(l.Object != resolve.None && c.Objects[l.Object].InFile(), int64(l.Offset))
		f.file.addName(frame.File)
		f.line.addIntIf(frame.Line > 0, int64(frame.Line))
		f.inlined.addBoolIf(true, i < len(frames)-1)
	}
}
