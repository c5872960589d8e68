package symbol

import (
	"os"
	"sync"

	"github.com/perfpipe/perfpipe/internal/vdso"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// A host is the machine that this program runs on. Only on Linux does it have
// a release, and so a chance of being the one that was recorded.
type host struct {
	name, release string
	root          string // holds proc and sys
	kernelID      func() string
	vdso          func() []byte
}

func newHost() *host {
	h := &host{release: kernelRelease(), root: "/", vdso: sync.OnceValue(vdso.Own)}
	h.name, _ = os.Hostname()
	h.kernelID = sync.OnceValue(func() string { return notesID(location{h.root, "sys/kernel/notes"}) })
	return h
}

// notesID returns the build-id in a file of notes, or "".
func notesID(at location) string {
	id, _ := buildid.FromNotes(at.readSmall())
	return id
}

// contradicts reports whether both ids are known and differ.
func contradicts(recorded, actual string) bool {
	return recorded != "" && actual != "" && !buildid.Match(recorded, actual)
}

// isMachine reports whether o is this machine as far as the recording tells.
func (h *host) isMachine(o Origin) bool {
	return !o.isGuest() && h.release != "" && o.Hostname == h.name && o.Release == h.release &&
		!contradicts(o.KernelBuildID, h.kernelID())
}

func (h *host) kallsyms() location { return location{h.root, "proc/kallsyms"} }

// moduleID returns the build-id of a loaded module, or "".
func (h *host) moduleID(name string) string {
	return notesID(location{h.root, "sys/module/" + name + "/notes/.note.gnu.build-id"})
}

// An identity is what an inode tells of a file on the machine that recorded it.
type identity int

const (
	unproven identity = iota
	sameFile
	otherFile
	overwritten // the same inode, with later contents
)
