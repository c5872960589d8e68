package convert

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/export/arrow"
	"github.com/perfpipe/perfpipe/internal/export/parquet"
	"github.com/perfpipe/perfpipe/internal/export/table"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// TableNames lists the values of --table.
func TableNames() string {
	names := table.SamplesName
	for _, kind := range table.SidebandKinds {
		names += ", " + kind.Name
	}
	return names
}

func toArrow(in *inputs, out *cli.Output) error {
	stream := !out.Seekable || hasExtension(in.Job, ".arrows")
	w, err := arrow.New(out, arrow.Options{File: !stream, Compress: in.Bool("compress")})
	if err != nil {
		return err
	}
	return toTable(in, w, stream)
}

func toParquet(in *inputs, out *cli.Output) error {
	w, err := parquet.New(out, "perfpipe version "+cli.Version())
	if err != nil {
		return err
	}
	return toTable(in, w, false)
}

// chooseSideband returns nil for the samples.
func chooseSideband(job *cli.Job) (*table.SidebandKind, error) {
	name := job.String("table")
	if !job.IsSet("table") || name == table.SamplesName {
		return nil, nil
	}
	at := slices.IndexFunc(table.SidebandKinds, func(k table.SidebandKind) bool { return k.Name == name })
	if at < 0 {
		return nil, cli.Usagef("--table must be one of %s", TableNames())
	}
	kind := &table.SidebandKinds[at]
	for flag, applies := range map[string]bool{"frames": false, "event": kind.HasEvent, "cpu": kind.HasCPU} {
		if job.IsSet(flag) && !applies {
			return nil, cli.Usagef("--%s does not go with --table %s", flag, name)
		}
	}
	return kind, nil
}

// toTable writes the table that --table names. With streams, a reader may be
// waiting for the rows of a recording that is still going on.
func toTable(in *inputs, w table.Writer, streams bool) error {
	kind, err := chooseSideband(in.Job)
	if err != nil {
		return err
	}
	plan := &table.Plan{Frames: in.Bool("frames"), Report: in}
	if err := in.preview(func(input resolve.Input, _ *cli.Input) error { return plan.Add(input.Session(), input.Labels) }); err != nil {
		return err
	}
	live := func(opened *cli.Input) bool { return streams && opened.Recording.Format == reader.Pipe }
	if kind == nil {
		samples, err := table.NewSamples(w, plan)
		if err != nil {
			return cli.Usagef("%v", err)
		}
		return resolveAll(in, samples, func(input *resolve.Input, opened *cli.Input) {
			input.Live = live(opened)
			samples.Request(input)
		})
	}
	rows, err := table.NewSideband(*kind, w, plan)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	err = in.each(func(input resolve.Input, opened *cli.Input) error {
		input.Live = live(opened)
		return rows.Read(input)
	})
	if err != nil {
		return err
	}
	return rows.Close()
}
