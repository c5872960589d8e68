package convert

import (
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/selection"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// inputs are the recordings to convert, one after another, and what to keep of them.
type inputs struct {
	*cli.Job
	paths     []string
	labels    []resolve.Label
	selection *selection.Selection
	// held are the inputs that preview has left open.
	held map[string]*cli.Input
}

// sourceKey is the label that tells several inputs apart.
const sourceKey = "source"

func newInputs(job *cli.Job) (in *inputs, err error) {
	in = &inputs{Job: job, held: map[string]*cli.Input{}}
	if in.paths, err = job.InputPaths(); err != nil {
		return nil, err
	}
	in.selection, err = selection.Parse(selection.Spec{
		Events: job.StringSlice("event"), PIDs: job.StringSlice("pid"), TIDs: job.StringSlice("tid"),
		Comms: job.StringSlice("comm"), CPUs: job.StringSlice("cpu"), Times: job.StringSlice("time"),
	})
	if err != nil {
		return nil, cli.Usagef("%v", err)
	}
	for _, text := range job.StringSlice("label") {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" || !utf8.ValidString(text) {
			return nil, cli.Usagef("--label %q is not KEY=VALUE", text)
		}
		if in.hasLabel(key) || in.many() && key == sourceKey {
			return nil, cli.Usagef("--label %s: there is a label of that name already", key)
		}
		in.labels = append(in.labels, resolve.Label{Key: key, Value: value})
	}
	return in, nil
}

func (in *inputs) many() bool { return len(in.paths) > 1 }

func (in *inputs) hasLabel(key string) bool {
	return slices.ContainsFunc(in.labels, func(l resolve.Label) bool { return l.Key == key })
}

// A visitor is given each input twice over: as what to resolve, and as what was opened.
type visitor func(resolve.Input, *cli.Input) error

// each reads every input.
func (in *inputs) each(visit visitor) error {
	return in.open(visit, func(_ string, opened *cli.Input) { opened.Close() })
}

// preview shows every input's header. Only the inputs that cannot be opened again stay open.
func (in *inputs) preview(visit visitor) error {
	return in.open(visit, func(path string, opened *cli.Input) {
		if stat, err := os.Stat(path); in.many() && path != cli.Stdin && err == nil && (stat.IsDir() || stat.Mode().IsRegular()) {
			in.Forget(opened)
		} else {
			in.held[path] = opened
		}
	})
}

// open passes over a recording that is damaged beyond reading, if there is another that is not.
func (in *inputs) open(visit visitor, done func(string, *cli.Input)) error {
	unreadable := 0
	for _, path := range in.paths {
		opened, held := in.held[path]
		delete(in.held, path)
		var err error
		if !held {
			opened, err = in.Open(path)
		}
		switch {
		case in.many() && errors.As(err, new(*reader.Fault)):
			in.Damagef("%v", err)
			in.held[path] = nil
		case err != nil:
			return err
		}
		if opened == nil {
			unreadable++
			continue
		}
		if err := visit(in.describe(path, opened), opened); err != nil {
			return err
		}
		done(path, opened)
	}
	if unreadable == len(in.paths) {
		return errors.New("none of the inputs can be read")
	}
	return nil
}

func (in *inputs) describe(path string, opened *cli.Input) resolve.Input {
	r := opened.Recording
	input := resolve.Input{Source: opened, Name: r.Name, Dir: r.Dir, FinishedBy: cli.FinishedBy(path, r.Dir), Labels: in.labels, Selection: in.selection}
	if in.many() {
		input.Labels = append([]resolve.Label{{Key: sourceKey, Value: strings.ToValidUTF8(r.Name, "\uFFFD")}}, in.labels...)
	}
	return input
}
