package resolve

import (
	"cmp"
	"errors"
	"slices"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

// maxListed is how many binaries without symbols the summary names.
const maxListed = 5

type unnamedBinary struct {
	Path    string `json:"path"`
	BuildID string `json:"build_id,omitempty"`
	Samples uint64 `json:"samples"`
	Reason  string `json:"reason"`
}

// Summarize reports the samples, and the binaries that gave no names.
func (r *Resolver) Summarize(report flow.Reporter) {
	unnamed := []unnamedBinary{}
	for _, o := range r.objects {
		err := o.err()
		if err == nil {
			continue
		}
		if errors.Is(err, symbol.ErrMismatch) {
			report.Warnf("%s: %v", o.path, err)
		}
		unnamed = append(unnamed, unnamedBinary{o.path, o.buildID, o.samples, err.Error()})
	}
	slices.SortStableFunc(unnamed, func(a, b unnamedBinary) int { return cmp.Compare(b.Samples, a.Samples) })
	for _, text := range r.warnings {
		report.Warnf("%s", text)
	}
	r.chains.Summarize(report)
	report.Stat("samples", r.samples)
	report.Stat("binaries_without_symbols", unnamed)
	for _, u := range unnamed[:min(len(unnamed), maxListed)] {
		report.Notef("no symbols for %s (%d samples): %s", u.Path, u.Samples, u.Reason)
	}
	if more := len(unnamed) - maxListed; more > 0 {
		report.Notef("no symbols for %d more binaries; --stats FILE lists them", more)
	}
}
