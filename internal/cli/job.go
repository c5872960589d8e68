package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	urfave "github.com/urfave/cli/v2"
)

// maxWarnings bounds what is printed and kept for one run.
const maxWarnings = 100

// A Job is one run of a command: its flags, and all that it says on stderr.
// It is a flow.Reporter, and safe for concurrent use as one.
type Job struct {
	*urfave.Context
	name   string
	quiet  bool
	stderr io.Writer

	mu       sync.Mutex
	notes    []string
	warnings []string
	damage   []string
	stats    map[string]any
	progress progress

	inputs []*Input
	spools []io.Closer
	output *Output
}

func newJob(name string) *Job {
	return &Job{name: name, stderr: os.Stderr, stats: map[string]any{}, warnings: []string{}, damage: []string{}}
}

// printable escapes the control characters and invalid UTF-8 in text that came
// from a recording, so that it cannot drive a terminal.
func printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		c, n := utf8.DecodeRuneInString(text)
		if c == utf8.RuneError && n == 1 || unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:n]), `"`))
		} else {
			b.WriteString(text[:n])
		}
		text = text[n:]
	}
	return b.String()
}

func (j *Job) printf(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress.erase(j.stderr)
	fmt.Fprintf(j.stderr, "%s: %s\n", j.name, printable(fmt.Sprintf(format, args...)))
}

// Infof prints a line now, unless -q is given.
func (j *Job) Infof(format string, args ...any) {
	if !j.quiet {
		j.printf(format, args...)
	}
}

// Notef adds a line to the summary, which -q drops.
func (j *Job) Notef(format string, args ...any) {
	j.remember(&j.notes, fmt.Sprintf(format, args...))
}

// Warnf prints a warning now, unless the same one has been printed.
func (j *Job) Warnf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); j.remember(&j.warnings, text) {
		j.printf("warning: %s", text)
	}
}

// Damagef says what is missing from the result, and makes the exit status ExitPartial.
func (j *Job) Damagef(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); j.remember(&j.damage, text) {
		j.printf("incomplete: %s", text)
	}
}

func (j *Job) remember(list *[]string, text string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(*list) >= maxWarnings || slices.Contains(*list, text) {
		return false
	}
	if len(*list) == maxWarnings-1 {
		text += " (no more of these are shown)"
	}
	*list = append(*list, text)
	return true
}

// Stat sets a value in the JSON of --stats.
func (j *Job) Stat(key string, value any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stats[key] = value
}

// finish settles the output, prints the summary and returns the exit status.
func (j *Job) finish(err error) int {
	j.stopProgress()
	for _, in := range j.inputs {
		in.Close()
	}
	for _, spool := range j.spools {
		_ = spool.Close() // it was only scratch
	}
	if j.output != nil {
		if err == nil {
			err = j.output.Commit()
		}
		j.output.Discard()
	}
	if j.Context != nil && !failed(err) {
		j.summarizeInputs()
		for _, note := range j.notes {
			j.Infof("%s", note)
		}
	}
	status := j.status(err)
	if j.Context != nil && j.String("stats") != "" && status != ExitUsage {
		if err := j.writeStats(status, err); err != nil {
			j.printf("error: --stats: %v", err)
			return ExitFailed
		}
	}
	return status
}

// failed is false for a Status, which only passes on that of another command.
func failed(err error) bool { return err != nil && !errors.As(err, new(Status)) }

func (j *Job) writeStats(status int, failure error) error {
	j.stats["exit_status"], j.stats["warnings"], j.stats["damage"] = status, j.warnings, j.damage
	j.stats["complete"] = failure == nil && len(j.damage) == 0
	if failed(failure) {
		j.stats["error"] = failure.Error()
	}
	text, err := json.MarshalIndent(j.stats, "", "  ")
	if err != nil {
		return err
	}
	if text = append(text, '\n'); j.String("stats") == "-" {
		_, err = os.Stdout.Write(text)
		return err
	}
	return os.WriteFile(j.String("stats"), text, 0o600)
}
