package convert

import (
	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/export/details"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/resolve"
)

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
