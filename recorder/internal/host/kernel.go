//go:build linux

package host

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/vdso"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	// KallsymsPath is the running kernel's list of symbols.
	KallsymsPath = "/proc/kallsyms"
	// KernelName is what perf calls the kernel's image.
	KernelName = "[kernel.kallsyms]"
)

// ErrHidden reports that the kernel shows this user no addresses.
var ErrHidden = errors.New("the kernel hides its addresses from this user")

// A Kernel is the running kernel at one moment.
type Kernel struct {
	ID, VDSOID string // build-ids, or ""
	VDSO       []byte
	ModuleList []byte // /proc/modules
	Modules    []Module
}

// A Module is a loaded module whose address is known.
type Module struct {
	Name, ID   string
	Start, Len uint64
}

// ReadKernel is cheap: it does not read the symbols.
func ReadKernel() *Kernel {
	k := &Kernel{ID: notesID("/sys/kernel/notes"), VDSO: vdso.Own()}
	k.VDSOID, _ = buildid.Read(bytes.NewReader(k.VDSO)) // without one it is not listed
	k.ModuleList, _ = os.ReadFile("/proc/modules")      // a kernel without modules has none
	k.Modules = parseModules(string(k.ModuleList))
	for i, m := range k.Modules {
		k.Modules[i].ID = notesID("/sys/module/" + m.Name + "/notes/.note.gnu.build-id")
	}
	return k
}

func notesID(path string) string {
	notes, _ := os.ReadFile(path)
	id, _ := buildid.FromNotes(notes) // an unknown id is not listed
	return id
}

// parseModules returns ranges that do not overlap. Since Linux 6.4 a module's
// size includes data that lies elsewhere, and so can reach into the next one.
func parseModules(text string) []Module {
	var modules []Module
	for line := range strings.Lines(text) {
		fields := strings.Fields(line) // name, size, users, dependents, state, address
		if len(fields) < 6 {
			continue
		}
		size, err1 := strconv.ParseUint(fields[1], 10, 32)
		start, err2 := strconv.ParseUint(fields[5], 0, 64)
		if err1 == nil && err2 == nil && start != 0 {
			modules = append(modules, Module{Name: fields[0], Start: start, Len: size})
		}
	}
	slices.SortFunc(modules, func(a, b Module) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(modules); i++ {
		modules[i-1].Len = min(modules[i-1].Len, modules[i].Start-modules[i-1].Start)
	}
	return modules
}

// BuildIDs returns the entries for the header.
func (k *Kernel) BuildIDs() []perfdata.BuildID {
	ids := []perfdata.BuildID{
		{Mode: perfdata.ModeKernel, PID: perfdata.HostPID, ID: k.ID, Path: KernelName},
		{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: k.VDSOID, Path: vdso.Name},
	}
	for _, m := range k.Modules {
		ids = append(ids, perfdata.BuildID{Mode: perfdata.ModeKernel, PID: perfdata.HostPID, ID: m.ID, Path: "[" + m.Name + "]"})
	}
	return slices.DeleteFunc(ids, func(b perfdata.BuildID) bool { return b.ID == "" })
}

// Mmap returns the module's mapping.
func (m *Module) Mmap() perfdata.Mmap {
	return perfdata.Mmap{Mode: perfdata.ModeKernel, PID: perfdata.HostPID, Start: m.Start, Len: m.Len, Path: "[" + m.Name + "]"}
}

// CheckSymbols says whether the symbols are worth copying, by their first few lines.
func CheckSymbols() error {
	_, err := readImage(KallsymsPath, true)
	return err
}

// Image returns the mapping of the kernel's image, from KallsymsPath or a copy of it.
func Image(path string) (perfdata.Mmap, error) { return readImage(path, false) }

func readImage(path string, startOnly bool) (perfdata.Mmap, error) {
	f, err := os.Open(path)
	if err != nil {
		return perfdata.Mmap{}, err
	}
	defer f.Close()
	return parseImage(f, startOnly)
}

// parseImage names the mapping after its first symbol, whose address goes in
// Pgoff: that is how readers undo KASLR.
func parseImage(r io.Reader, startOnly bool) (perfdata.Mmap, error) {
	m := perfdata.Mmap{Mode: perfdata.ModeKernel, PID: perfdata.HostPID}
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), 64<<10)
	for lines.Scan() {
		line := lines.Bytes()
		name := string(line[bytes.LastIndexByte(line, ' ')+1:])
		isStart := name == "_text" || name == "_stext" && m.Start == 0
		if !isStart && name != "_etext" && name != "_edata" {
			continue
		}
		digits, _, _ := bytes.Cut(line, []byte(" "))
		address, _ := strconv.ParseUint(string(digits), 16, 64) // what is no address is as good as hidden
		switch {
		case address == 0:
			return m, ErrHidden
		case isStart:
			m.Start, m.Pgoff, m.Path = address, address, KernelName+name
		case m.Start != 0 && address > m.Start:
			m.Len = address - m.Start
		}
		if startOnly || name == "_edata" {
			break
		}
	}
	if m.Start == 0 || m.Len == 0 && !startOnly {
		return m, cmp.Or(lines.Err(), errors.New("the kernel's symbols do not say where its code lies"))
	}
	return m, nil
}
