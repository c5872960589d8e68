package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

const stdinName = "stdin"

// InputPaths returns the inputs that -i and the arguments name, or else Stdin.
func (j *Job) InputPaths() ([]string, error) {
	paths := slices.Concat(j.StringSlice("input"), j.Args().Slice())
	if len(paths) == 0 {
		paths = []string{Stdin}
	}
	first := slices.Index(paths, Stdin)
	switch {
	case first < 0:
	case slices.Contains(paths[first+1:], Stdin):
		return nil, Usagef("standard input can be read only once")
	case term.IsTerminal(int(os.Stdin.Fd())):
		return nil, Usagef("no input: name a recording, or pipe one in")
	}
	return paths, nil
}

// An Input is an open recording in time order, as a flow.Source. It counts
// what passes, and at its end reports any damage to the job.
type Input struct {
	Recording *reader.Recording
	Counts    Counts

	job    *Job
	merger *ordered.Merger
}

// Counts are an input's totals so far.
type Counts struct {
	Records, Samples, Late uint64

	overflowed, countedAtExit, lostByHardware uint64
}

// Lost returns how many samples and other records the kernel dropped. LOST
// records and the LOST_SAMPLES that perf adds at exit describe the same drops.
func (c *Counts) Lost() uint64 { return max(c.overflowed, c.countedAtExit) + c.lostByHardware }

// Open opens path. The job closes it, unless the caller does so earlier.
func (j *Job) Open(path string) (*Input, error) {
	if path == Stdin {
		return j.adopt(reader.New(stdinName, os.Stdin))
	}
	return j.adopt(reader.Open(path))
}

func (j *Job) adopt(recording *reader.Recording, err error) (*Input, error) {
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("%w; recordings are private to whoever made them: use sudo, or chown it", err)
	case err != nil:
		return nil, err
	}
	in := &Input{Recording: recording, job: j, merger: ordered.New(recording.Streams)}
	j.inputs = append(j.inputs, in)
	j.ShowProgress(func() string {
		read, total := recording.Progress()
		if total == 0 {
			return fmt.Sprintf("%s: %d MB", recording.Name, read>>20)
		}
		return fmt.Sprintf("%s: %d of %d MB (%d%%)", recording.Name, read>>20, total>>20, 100*read/total)
	})
	return in, nil
}

// Session returns the recording's header.
func (in *Input) Session() *perfdata.Session { return in.Recording.Session }

// Next returns the next records.
func (in *Input) Next() ([]perfdata.Timed, error) {
	records, err := in.merger.Next()
	if errors.Is(err, io.EOF) {
		for _, w := range in.Recording.Warnings() {
			in.job.Warnf("%v", w)
		}
		for _, d := range in.Recording.Damage() {
			in.job.Damagef("%v", d)
		}
	}
	in.Counts.add(records)
	in.Counts.Late = in.merger.Late()
	return records, err
}

func (c *Counts) add(records []perfdata.Timed) {
	c.Records += uint64(len(records))
	for i := range records {
		switch t := &records[i]; t.Record.Type() {
		case perfdata.TypeSample:
			c.Samples++
		case perfdata.TypeFinishedRound, perfdata.TypeFinishedInit:
			c.Records--
		case perfdata.TypeLost:
			c.overflowed += t.Record.Lost().Count
		case perfdata.TypeLostSamples:
			if lost := t.Record.Lost(); !lost.Filtered && t.Time == 0 {
				c.countedAtExit += lost.Count
			} else if !lost.Filtered {
				c.lostByHardware += lost.Count
			}
		}
	}
}

// Close releases the input's files and memory. Only Counts stays usable.
func (in *Input) Close() {
	if in.merger != nil {
		_, _ = in.merger.Close(), in.Recording.Close() // they were only read
		in.merger, in.Recording = nil, nil
	}
}

// Forget closes an input that was only looked at, and leaves it out of the summary.
func (j *Job) Forget(in *Input) {
	in.Close()
	j.inputs = slices.DeleteFunc(j.inputs, func(other *Input) bool { return other == in })
}

func (j *Job) summarizeInputs() {
	if len(j.inputs) == 0 {
		return
	}
	var records, samples, lost, late uint64
	for _, in := range j.inputs {
		c := &in.Counts
		records, samples, lost, late = records+c.Records, samples+c.Samples, lost+c.Lost(), late+c.Late
	}
	// A converter counts as perf script does, and may select.
	if counted, ok := j.stats["samples"].(uint64); ok {
		samples = counted
	}
	j.stats["records"], j.stats["samples"], j.stats["lost_samples"], j.stats["late_records"] = records, samples, lost, late
	if len(j.damage) > 0 {
		j.printf("saved %d samples and every other intact record (%d records in all)", samples, records)
	} else {
		j.Infof("%d samples, %d records", samples, records)
	}
	if lost > 0 {
		j.Warnf("%d samples or other records were lost while recording; record with a larger -m or a lower -F", lost)
	}
	if late > 0 {
		j.Warnf("%d late records were too far out of order to be sorted into place; they are kept. Another pass through perfmerge moves them closer", late)
	}
}
