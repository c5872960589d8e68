package resolve

import (
	"path"
	"strings"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/origin"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

// An objectKey is all that an object's names depend on.
type objectKey struct {
	kind          machine.Kind
	path, buildID string
	binary        *symbol.Binary
	kernel        *symbol.Kernel
	code          symbol.KernelMap // the range of kernel code
}

// A sharedKey is an objectKey less the recording that it came from, so that a
// fleet's copies of a binary are one object, with one set of locations.
type sharedKey struct {
	objectKey
	names symbol.Identity
}

func (k objectKey) shared() sharedKey {
	s := sharedKey{objectKey: k}
	if s.binary, s.kernel = nil, nil; k.binary != nil {
		s.names = k.binary.Identity()
	} else if k.kernel != nil {
		s.names = k.kernel.Identity()
	}
	return s
}

// An object is the resolver's side of an Object.
type object struct {
	objectKey
	standIn string // the name of a frame that has none
	samples uint64 // whose ip is in it
	named   bool   // by a runtime's file, if it is anonymous
}

// object returns the index of the object that the locator has just found.
func (p *pass) object(place machine.Place) int32 {
	if id, ok := p.fileIDs.get(p.locator.File.Index); ok {
		return id
	}
	return p.fileIDs.set(p.locator.File.Index, p.newObject(place))
}

func (p *pass) newObject(place machine.Place) int32 {
	mapping := p.locator.Mapping
	f := mapping.File
	key := objectKey{kind: f.Kind, path: validText(f.Path), buildID: p.model.BuildID(f)}
	switch f.Kind {
	case machine.KindBinary, machine.KindVDSO:
		p.checkListed(f, key.buildID)
		key.binary = p.store.Binary(origin.Of(p.model, f.Machine, p.input.Dir), origin.File(p.model, mapping, place))
		if key.buildID == "" || key.binary.BuildID() != "" {
			key.buildID = key.binary.BuildID()
		}
	case machine.KindKernel, machine.KindModule:
		key.kernel = p.store.Kernel(origin.Of(p.model, f.Machine, p.input.Dir), origin.KernelMap(p.model, f.Machine.Kernel.Core.File))
		key.code, mapping = origin.KernelMap(p.model, f), machine.Mapping{Start: f.Start, End: f.End, Pgoff: f.Start}
	}
	shared := key.shared()
	id, ok := p.objectIDs[shared]
	if !ok {
		id = p.addObject(key, mapping, f.Reference)
		p.objectIDs[shared] = id
	}
	return id
}

// A listing is an entry of the recording's table of build-ids, as it applies to one device.
type listing struct {
	machine      *machine.Machine
	path, id     string
	major, minor uint32
}

// checkListed warns of a binary that was replaced while it was recorded. perf
// reads ids by path when it ends, and so lists every build under the last one's.
func (p *pass) checkListed(f *machine.File, id string) {
	if id == "" || f.Inode == 0 {
		return
	}
	key := listing{f.Machine, f.Path, id, f.Major, f.Minor}
	if first := p.listed[key]; first == nil {
		p.listed[key] = f
	} else if !first.SameInode(f) {
		p.warnings = append(p.warnings, validText(f.Path)+" was replaced during the recording, which has only one build-id for it: "+
			"if its contents changed, the earlier runs have wrong names; record with perfrecord or perf record --buildid-mmap")
	}
}

func (r *Resolver) addObject(key objectKey, mapping machine.Mapping, reference string) int32 {
	mapping.File = nil
	r.objects = append(r.objects, &object{objectKey: key, standIn: standIn(key.path)})
	r.catalog.Objects = append(r.catalog.Objects, Object{
		Kind: key.kind, Path: key.path, BuildID: key.buildID, Mapping: mapping, Reference: validText(reference),
	})
	return int32(len(r.objects) - 1)
}

func standIn(file string) string {
	if strings.HasPrefix(file, "[") {
		return file
	}
	return "[" + path.Base(file) + "]"
}

// frames names an offset. A return address belongs to the call before it, which
// may be its function's last instruction.
func (o *object) frames(offset uint64, caller bool, dst []symbol.Frame) []symbol.Frame {
	switch {
	case o.kind == machine.KindKsymbol:
		return append(dst, symbol.Frame{Function: o.path})
	case o.binary != nil:
		if caller {
			dst = o.binary.Frames(offset-1, dst)
		}
		if len(dst) == 0 { // such as a signal trampoline, which is returned to but never called
			dst = o.binary.Frames(offset, dst)
		}
	case o.kernel != nil:
		var module *symbol.KernelMap
		if o.kind == machine.KindModule {
			module = &o.code
		}
		// A kernel chain runs through interrupts, whose addresses are exact and
		// may be a function's first. The kernel pads after a call that never returns.
		if caller && o.kernel.Symbol(offset-1, module) == o.kernel.Symbol(offset, module) {
			offset--
		}
		dst = o.kernel.Frames(offset, module, dst)
	}
	return dst
}

// covers reports whether an offset that has no name is still known to be the
// object's. The core kernel is offered every kernel address that has no other owner.
func (o *object) covers(offset uint64) bool {
	return o.kind != machine.KindKernel || o.code.End == 0 && offset >= 1<<31 || o.code.Start <= offset && offset < o.code.End
}

// err says why the object has no names.
func (o *object) err() error {
	switch {
	case o.binary != nil:
		return o.binary.Err()
	case o.kernel != nil:
		return o.kernel.Err()
	case o.kind == machine.KindAnonymous && !o.named && o.samples > 0 && !strings.HasPrefix(o.path, "[v"): // nor [vsyscall], [vectors]
		return errGenerated
	}
	return nil
}
