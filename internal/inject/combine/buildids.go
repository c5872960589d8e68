package combine

import (
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

type pathKey struct {
	machine int32
	path    string
}

// A listing is what the recordings' tables of build-ids say of one path.
type listing struct {
	id       string
	disputed bool
	// The last inodes that were mapped from the path, by a recording that lists it and by one that does not.
	listedInode, unlistedInode uint64
}

// separateBuildIDs takes out of the table, which goes by path, the files that
// were rebuilt between two recordings. Their ids go into the mappings instead.
func separateBuildIDs(union *perfdata.Session, pieces []*piece) map[pathKey]*listing {
	listed := map[pathKey]*listing{}
	keyOf := func(b perfdata.BuildID) pathKey { return pathKey{max(b.PID, 0), b.Path} }
	for _, p := range pieces {
		p.ownIDs = map[pathKey]string{}
		for _, b := range p.From.BuildIDs {
			p.ownIDs[keyOf(b)] = b.ID
		}
		for key, id := range p.ownIDs {
			if l := listed[key]; l == nil {
				listed[key] = &listing{id: id}
			} else if differ(l.id, id) {
				l.disputed = true
			}
		}
	}
	union.BuildIDs = slices.DeleteFunc(union.BuildIDs, func(b perfdata.BuildID) bool { return listed[keyOf(b)].disputed })
	return listed
}

// identified gives its disputed build-id to the record that out has after b.
func (p *piece) identified(b, out []byte) []byte {
	r := perfdata.Record(out[len(b):])
	if len(r) == 0 || r.Type() != perfdata.TypeMmap && r.Type() != perfdata.TypeMmap2 {
		return out
	}
	model, m := p.shared.model, r.Mmap()
	key := pathKey{model.MachineOf(r).PID, m.Path}
	l, id := p.shared.listed[key], p.ownIDs[key]
	switch {
	case l == nil || m.BuildID != "" || l.disputed && id == "":
		return out
	case l.disputed:
		return append(b, model.WithBuildID(r, id)...)
	case id != "":
		l.listedInode = m.Inode
	default:
		l.unlistedInode = m.Inode
	}
	if l.listedInode != 0 && l.unlistedInode != 0 && l.listedInode != l.unlistedInode {
		p.shared.report.Warnf("%s is not the same file in all the recordings, and only some give its build-id, which readers will take for all; "+
			"if it was rebuilt, run perfinject --mmap2-buildids on each recording first", m.Path)
	}
	return out
}
