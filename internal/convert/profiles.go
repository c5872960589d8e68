package convert

import (
	"strings"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/export/folded"
	"github.com/perfpipe/perfpipe/internal/export/pprof"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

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
