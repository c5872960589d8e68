package convert

import (
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/cli"
)

// A format is one value of --to.
type format struct {
	name       string
	extensions []string
	kind       cli.OutputKind
	flags      []string // those of FormatFlags that it takes
	convert    func(*inputs, *cli.Output) error
}

var (
	// FormatFlags are the flags that only some formats take.
	FormatFlags = []string{"table", "frames", "compress", "period"}
	formats     = []format{
		{"arrow", []string{".arrow", ".arrows", ".feather", ".ipc"}, cli.Binary, []string{"table", "frames", "compress"}, toArrow},
		{"parquet", []string{".parquet", ".pq"}, cli.Binary, []string{"table", "frames", "compress"}, toParquet},
		{"pprof", []string{".pb.gz", ".pprof", ".pprof.gz", ".prof", ".pb", ".pgo"}, cli.Binary, []string{"compress"}, toPprof},
		{"folded", []string{".folded", ".collapsed"}, cli.Text, []string{"period"}, toFolded},
		{"info", []string{".json"}, cli.Text, nil, toInfo},
	}
)

// FormatNames lists the values of --to.
func FormatNames() string {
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
		return nil, cli.Usagef("--to must be one of %s", FormatNames())
	case at < 0:
		return nil, cli.Usagef("give --to, one of %s; or -o with an extension such as .arrow, .parquet, .pb.gz or .folded", FormatNames())
	}
	f := &formats[at]
	for _, flag := range FormatFlags {
		if job.IsSet(flag) && !slices.Contains(f.flags, flag) && (flag != "table" || job.String(flag) != "samples") {
			return nil, cli.Usagef("--%s does not go with --to %s", flag, f.name)
		}
	}
	return f, nil
}
