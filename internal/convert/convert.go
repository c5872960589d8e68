// Package convert runs perfconv: it takes the inputs and the format from a job's
// flags, and leads the samples of one to the other.
package convert

import (
	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/cli/symbolflags"
	"github.com/perfpipe/perfpipe/internal/deferred"
	"github.com/perfpipe/perfpipe/internal/resolve"
)

// Run converts to the format that --to, or the extension of -o, names.
func Run(job *cli.Job) error {
	format, err := chooseFormat(job)
	if err != nil {
		return err
	}
	return convert(job, format)
}

// PprofInPlace converts to pprof, and fills the output if it exists instead of
// replacing it: pprof has the file open already, and reads it from there.
func PprofInPlace(job *cli.Job) error {
	return convert(job, &format{kind: cli.Binary, convert: func(in *inputs, out *cli.Output) error {
		out.InPlace = true
		return toPprof(in, out)
	}})
}

func convert(job *cli.Job, format *format) error {
	in, err := newInputs(job)
	if err != nil {
		return err
	}
	out, err := job.CreateOutput(format.kind, in.paths)
	if err != nil {
		return err
	}
	if err := format.convert(in, out); err != nil {
		return err
	}
	in.selection.Summarize(job)
	return nil
}

// resolveAll feeds the samples of all inputs to sink. adjust may change what is asked of each.
func resolveAll(in *inputs, sink resolve.Sink, adjust func(*resolve.Input, *cli.Input)) error {
	store, err := symbolflags.Open(in.Job, !in.Bool("no-inline"))
	if err != nil {
		return err
	}
	defer store.Close()
	resolver := resolve.New(store, sink)
	defer resolver.Abort()
	err = in.each(func(input resolve.Input, opened *cli.Input) error {
		adjust(&input, opened)
		if input.Source, err = deferred.Fold(opened, in); err != nil {
			return err
		}
		return resolver.Resolve(input)
	})
	if err != nil {
		return err
	}
	resolver.Summarize(in)
	return resolver.Close()
}
