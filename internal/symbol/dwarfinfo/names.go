package dwarfinfo

import (
	"cmp"
	"strings"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

// maxHops bounds the references and scopes followed for one name, which may form a cycle.
const maxHops = 64

// A function is what an entry and those it refers to say of a function, or of a scope around one.
type function struct {
	name, linkage string
	startLine     int
}

func (f function) frame() frame.Frame {
	return frame.Frame{Function: f.name, Linkage: f.linkage, StartLine: f.startLine}
}

// function describes the entry at offset in u, which is one of d's units.
func (d *Data) function(u *unit, offset uint64, hops int) function {
	if f, ok := d.names[offset]; ok || hops > maxHops || !d.step() {
		return f
	}
	var e entry
	a := u.entryAt(offset, &e)
	if a == nil {
		return function{}
	}
	var f function
	origin, originOffset := u.follow(e.attrs[attrOrigin])
	if origin != nil {
		f = origin.data.function(origin, originOffset, hops+1)
	}
	if linkage := u.text(e.attrs[attrLinkage], &d.info); linkage != "" {
		f.name, f.linkage = frame.Demangle(linkage), linkage
	} else if f.name == "" {
		f.linkage = u.text(e.attrs[attrName], &d.info)
		f.name = u.qualify(cmp.Or(f.linkage, placeholder(a.tag)), offset, hops)
	}
	f.startLine = cmp.Or(int(uint32(e.attrs[attrDeclLine].n)), f.startLine)
	if d.err == nil {
		d.names[offset] = f
	}
	return f
}

const unnamedType = "{unnamed type}"

// placeholder spells a nameless scope as the demangler would.
func placeholder(tag uint64) string {
	switch tag {
	case tagNamespace:
		return "(anonymous namespace)"
	case tagClass, tagStruct, tagUnion, tagEnum:
		return unnamedType
	}
	return ""
}

// qualify puts the enclosing namespaces and types before a name. GCC gives no
// linkage name to a C++ function that is local to its file.
func (u *unit) qualify(name string, offset uint64, hops int) string {
	if name == "" || u.isC() {
		return name
	}
	scope, ok := u.index().scopes.find(offset)
	if !ok {
		return name
	}
	prefix := u.data.function(u, scope, hops+1).name
	if prefix == "" || len(prefix) > maxString || !u.data.spend(len(prefix)/16) {
		return name
	}
	if outer, ok := strings.CutSuffix(prefix, unnamedType); ok && strings.HasPrefix(name, "operator()") {
		prefix = outer + "{lambda}"
	}
	return prefix + "::" + name
}

func (u *unit) isC() bool {
	const c89, c, c99, c11, c17 = 0x01, 0x02, 0x0c, 0x1d, 0x2c
	switch u.root.attrs[attrLanguage].n {
	case c89, c, c99, c11, c17:
		return true
	}
	return false
}
