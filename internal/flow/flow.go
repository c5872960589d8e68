// Package flow defines what passes between the stages of a pipeline.
package flow

import (
	"errors"
	"io"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Source is a recording in the order that package ordered defines.
type Source interface {
	// Session returns the header as it stands before the first record. It must
	// not be changed: a stage that follows the records that add to it does so
	// in a clone.
	Session() *perfdata.Session
	// Next returns the next records, at least one, or io.EOF. They are valid
	// until the next call, and the caller may change them in place.
	Next() ([]perfdata.Timed, error)
}

// Initial is the Time of a record that has none of its own, and yet follows
// FINISHED_INIT: the initial state of a guest.
const Initial = 1

// Each calls use with the rest of src's records.
func Each(src Source, use func([]perfdata.Timed) error) error {
	for {
		records, err := src.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(records)
		}
		if err != nil {
			return err
		}
	}
}

// A Reporter takes what a stage has to tell the user.
type Reporter interface {
	// Notef adds a line to the summary.
	Notef(format string, args ...any)
	// Warnf says that something may be wrong or missing in the result.
	Warnf(format string, args ...any)
	// Damagef says that the result is incomplete, which sets the exit status.
	Damagef(format string, args ...any)
	// Stat adds a value to the machine-readable summary.
	Stat(key string, value any)
}
