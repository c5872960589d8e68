package ordered

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// runs are the sorted runs that one sorter has spilled, oldest first, which is
// the order that breaks ties.
type runs struct {
	file  *spillFile
	fanIn int
	list  []*run
	merge *tree // set during a release
	out   []perfdata.Timed
}

// add spills sorted records. Each run needs a buffer while it is read, so
// fanIn runs of one level become one of the next.
func (r *runs) add(records []perfdata.Timed) error {
	w := r.file.newRun(0)
	if err := w.write(records); err != nil {
		return err
	}
	for {
		if err := w.flush(); err != nil {
			return err
		}
		r.list = append(r.list, w)
		first := len(r.list) - r.fanIn
		if first < 0 || r.list[first].level != w.level {
			return nil
		}
		r.merge, w = mergeUpTo(r.list[first:], math.MaxUint64), r.file.newRun(w.level+1)
		for r.merging() {
			records, err := r.next()
			if err == nil {
				err = w.write(records)
			}
			if err != nil {
				return err
			}
		}
	}
}

func mergeUpTo(list []*run, limit uint64) *tree {
	t := &tree{}
	for _, run := range list {
		t.add(func() ([]perfdata.Timed, error) {
			if err := run.load(); err != nil {
				return nil, err
			}
			n := firstAfter(run.loaded, limit)
			if n == 0 {
				return nil, io.EOF
			}
			records := run.loaded[:n]
			run.loaded = run.loaded[n:]
			return records, nil
		})
	}
	return t
}

// begin starts to release the spilled records up to limit together with those
// in memory. It reports false if none are spilled.
func (r *runs) begin(inMemory []perfdata.Timed, limit uint64) bool {
	if len(r.list) > 0 {
		r.merge = mergeUpTo(append(slices.Clip(r.list), &run{loaded: inMemory}), limit)
	}
	return r.merging()
}

func (r *runs) merging() bool { return r.merge != nil }

// next continues the release. It returns no records when that has ended.
func (r *runs) next() ([]perfdata.Timed, error) {
	if err := r.merge.prepare(); errors.Is(err, io.EOF) {
		r.merge, r.list = nil, slices.DeleteFunc(r.list, (*run).empty)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if r.out == nil {
		r.out = make([]perfdata.Timed, popSize)
	}
	return r.out[:r.merge.pop(r.out)], nil
}
