package reader

import (
	"fmt"
	"slices"
	"sync"
)

// A Fault is something wrong at one place in an input.
type Fault struct {
	File   string
	Offset int64 // -1 when it concerns the file as a whole
	Err    error
	Remedy string
}

func (f *Fault) Error() string {
	text := f.File
	if f.Offset >= 0 {
		text += fmt.Sprintf(": offset %d", f.Offset)
	}
	text += ": " + f.Err.Error()
	if f.Remedy != "" {
		text += "; " + f.Remedy
	}
	return text
}

func (f *Fault) Unwrap() error { return f.Err }

const (
	remedyCopy   = "copy it again from its source, or record again"
	remedyKilled = "stop the recorder with SIGINT or SIGTERM to let it finish"
	remedyStderr = "keep the recorder's stderr out of the recording (no 2>&1)"

	remedyIdentifier = "record again, with --sample-identifier if there are several events"

	// maxFaults bounds the memory and the noise of a thoroughly damaged file.
	maxFaults = 20
)

// A damageLog is safe for concurrent use, as streams may be read ahead.
type damageLog struct {
	mu       sync.Mutex
	faults   []*Fault
	more     int
	warnings []*Fault
}

func (l *damageLog) damage(file string, offset int64, cause error, remedy string) {
	if l.overflows() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = append(l.faults, &Fault{File: file, Offset: offset, Err: cause, Remedy: remedy})
}

// overflows counts one more fault, if there is no room left to describe it.
func (l *damageLog) overflows() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := len(l.faults) >= maxFaults
	if full {
		l.more++
	}
	return full
}

// warn keeps one warning of each wording.
func (l *damageLog) warn(file string, offset int64, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	same := func(f *Fault) bool { return f.Err.Error() == cause.Error() }
	if len(l.warnings) < maxFaults && !slices.ContainsFunc(l.warnings, same) {
		l.warnings = append(l.warnings, &Fault{File: file, Offset: offset, Err: cause})
	}
}

func (l *damageLog) list() (faults, warnings []*Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	faults = slices.Clone(l.faults)
	if l.more > 0 {
		faults = append(faults, &Fault{File: faults[len(faults)-1].File, Offset: -1, Err: malformed("damaged in %d more places", l.more)})
	}
	return faults, slices.Clone(l.warnings)
}

func (r *Recording) listFaults() (faults, warnings []*Fault) {
	faults, warnings = r.log.list()
	for _, s := range r.Streams {
		f, w := s.log.list()
		faults, warnings = append(faults, f...), append(warnings, w...)
	}
	return faults, warnings
}

// Damage lists what is damaged or missing. The list is complete once every
// stream has been read to its end; if it is empty then, nothing was lost.
func (r *Recording) Damage() []*Fault {
	faults, _ := r.listFaults()
	return append(faults, r.missingStreams()...)
}

// Warnings lists oddities that cost no record.
func (r *Recording) Warnings() []*Fault {
	_, warnings := r.listFaults()
	return warnings
}
