package writer

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
)

// maxOmissions is above the number of features, and of BPF programs too large for a record.
const maxOmissions = 1 << 10

// An Omission is a part of a session that the output cannot carry: a pipe has
// no room for some, and perf cannot read a pipe or a compressed file with others.
type Omission struct {
	What string
	// Routine is set for what perf also leaves out of every pipe, and no
	// sample depends on: the cache topology, for one.
	Routine bool
}

// Omitted lists the parts of the session that were left out. The list is
// complete after Close.
func (w *Writer) Omitted() []Omission { return w.omitted }

func (w *Writer) omit(omitted ...container.Omission) {
	for _, o := range omitted {
		if len(w.omitted) < maxOmissions && !slices.Contains(w.omitted, Omission(o)) {
			w.omitted = append(w.omitted, Omission(o))
		}
	}
}
