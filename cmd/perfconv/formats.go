package main

import (
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/cli/symbolflags"
	"github.com/perfpipe/perfpipe/internal/deferred"
	"github.com/perfpipe/perfpipe/internal/export/details"
	"github.com/perfpipe/perfpipe/internal/export/folded"
	"github.com/perfpipe/perfpipe/internal/export/pprof"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A format is one value of --to.
type format struct {
	name       string
	extensions []string
	kind       cli.OutputKind
	flags      []string // those of formatFlags that it takes
	convert    func(*inputs, *cli.Output) error
}

var (
	formatFlags = []string{"table", "frames", "compress", "period"}
	formats     = []format{
		{"arrow", []string{".arrow", ".arrows", ".feather", ".ipc"}, cli.Binary, []string{"table", "frames", "compress"}, toArrow},
		{"parquet", []string{".parquet", ".pq"}, cli.Binary, []string{"table", "frames", "compress"}, toParquet},
		{"pprof", []string{".pb.gz", ".pprof", ".pprof.gz", ".prof", ".pb", ".pgo"}, cli.Binary, []string{"compress"}, toPprof},
		{"folded", []string{".folded", ".collapsed"}, cli.Text, []string{"period"}, toFolded},
		{"info", []string{".json"}, cli.Text, nil, toInfo},
	}
)

func formatNames() string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

func hasExtension(job *cli.Job, extensions ...string) bool {
	return slices.ContainsFunc(extensions, func(e string) bool { return strings.HasSuffix(strings.ToLower(job.String("output")), e) })
}

func chooseFormat(job *cli.Job) (*format, error) {
	at := slices.IndexFunc(formats, func(f format) bool {
		return f.name == job.String("to") || !job.IsSet("to") && hasExtension(job, f.extensions...)
	})
	switch {
	case at < 0 && job.IsSet("to"):
		return nil, cli.Usagef("--to must be one of %s", formatNames())
	case at < 0:
		return nil, cli.Usagef("give --to, one of %s; or -o with an extension such as .arrow, .parquet, .pb.gz or .folded", formatNames())
	}
	f := &formats[at]
	for _, flag := range formatFlags {
		if job.IsSet(flag) && !slices.Contains(f.flags, flag) && (flag != "table" || job.String(flag) != "samples") {
			return nil, cli.Usagef("--%s does not go with --to %s", flag, f.name)
		}
	}
	return f, nil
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

func toPprof(in *inputs, out *cli.Output) error {
	for _, l := range in.labels {
		if pprof.HasLabel(l.Key) {
			return cli.Usagef("--label %s: the profile has a label of that name", l.Key)
		}
	}
	return resolveAll(in, pprof.New(out), func(input *resolve.Input, _ *cli.Input) {
		if host := input.Session().Text(perfdata.FeatureHostname); in.many() && host != "" && !in.hasLabel("host") {
			input.Labels = append(input.Labels, resolve.Label{Key: "host", Value: strings.ToValidUTF8(host, "\uFFFD")})
		}
	})
}

func toFolded(in *inputs, out *cli.Output) error {
	return resolveAll(in, folded.New(out, folded.Options{Period: in.Bool("period"), Labels: in.labels}), func(*resolve.Input, *cli.Input) {})
}

func toInfo(in *inputs, out *cli.Output) error {
	var documents []*info.Document
	err := in.each(func(input resolve.Input, opened *cli.Input) error {
		d, err := details.Describe(input, opened.Recording)
		if err == nil {
			d.Totals.Records, d.Totals.Lost = opened.Counts.Records, opened.Counts.Lost()
			documents = append(documents, d)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case in.many():
		return info.WriteAll(out, documents)
	}
	return documents[0].Write(out)
}
