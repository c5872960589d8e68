package symbol

import (
	"errors"
	"fmt"
)

// The causes that the errors of [Binary.Err] and [Kernel.Err] wrap.
var (
	ErrNotFound = errors.New("not found")
	ErrMismatch = errors.New("not the one that was recorded") // by its build-id, inode or architecture
	ErrStripped = errors.New("stripped")
	ErrDamaged  = errors.New("damaged")
)

// guard is the boundary around the parsing of untrusted files: a panic in f becomes its error.
func guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed data (%v)", cause)
		}
	}()
	return f()
}

// moreTelling returns the failure that says more about why a search found
// nothing. The earlier one wins among equals.
func moreTelling(earlier, later error) error {
	rank := func(err error) int {
		switch {
		case err == nil:
			return 0
		case errors.Is(err, ErrNotFound):
			return 1
		}
		return 2
	}
	if rank(later) > rank(earlier) {
		return later
	}
	return earlier
}
