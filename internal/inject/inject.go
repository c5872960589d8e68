// Package inject holds the stages that add to a recording on its way from a
// reader to a writer.
//
// A stage is a [flow.Source] that wraps another, so stages combine in one run
// and never see containers or compression. Each keeps the order that package
// ordered defines: untimed records, one FINISHED_INIT, then records by time,
// in rounds. What a stage learns only on the way, such as a build-id, it sends
// as a record, which a file takes into its header and a pipe carries.
package inject

import (
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// An Env is what the stages of one run share. They all run on one goroutine.
type Env struct {
	Store *symbol.Store
	// Cache is where files are kept by build-id, or nil to keep none.
	Cache *buildid.Cache
	// Archive gets the same files, unless it is nil.
	Archive *buildid.Archive
	Report  flow.Reporter
	// Dir is the input's directory, which may hold its kernel's files, or "".
	Dir string
	// FinishedBy is as in [machine.Model].
	FinishedBy int64

	cacheFailures int
}

// newModel returns the model with which a stage looks for the files of src.
func (e *Env) newModel(src flow.Source) (*machine.Model, error) {
	model, err := machine.New(src.Session())
	model.FinishedBy = e.FinishedBy
	return model, err
}

// A Stage wraps a source. It reports its totals when that source ends.
type Stage func(flow.Source, *Env) (flow.Source, error)

// Chain returns src as it comes out of the stages, the first of which reads it.
func Chain(src flow.Source, env *Env, stages ...Stage) (flow.Source, error) {
	for _, stage := range stages {
		var err error
		if src, err = stage(src, env); err != nil {
			return nil, err
		}
	}
	return src, nil
}
