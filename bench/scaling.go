//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// Ten times the input may take this many times the time and the memory.
const tenfoldTime, tenfoldMemory = 11, 1.5

var scalingJobs = []struct{ name, command string }{
	{"merge", "perfmerge"},
	{"arrow", "perfconv --to arrow --no-inline"},
}

// compareTenfold sends fp.data through a pipe, once and ten times over.
func compareTenfold(selected func(string) bool) (bool, error) {
	var rows [][]string
	allMet := true
	for _, job := range scalingJobs {
		if !selected(job.name) {
			continue
		}
		var costs [2]cost
		for range *runs {
			for i, passes := range []int{1, 10} {
				path := fmt.Sprintf("fp%d.pipe", passes)
				if err := repeatAsPipe(path, passes); err != nil {
					return false, err
				}
				// Both are timed over the same span, or only the short one could fall in a quiet moment.
				repeats := 10 / passes
				c, err := measure(strings.Repeat(fmt.Sprintf("cat %s | %s > /dev/null && ", path, job.command), repeats) + "true")
				if err != nil {
					return false, err
				}
				c.wall /= time.Duration(repeats)
				costs[i] = costs[i].best(c)
			}
		}
		once, tenfold := costs[0], costs[1]
		longer, memory := tenfold.wall.Seconds()/once.wall.Seconds(), tenfold.peakMB/once.peakMB
		met := longer <= tenfoldTime && memory <= tenfoldMemory
		allMet = allMet && met
		rows = append(rows, []string{
			job.name, seconds(once), seconds(tenfold), fmt.Sprintf("%.0f", once.peakMB), fmt.Sprintf("%.0f", tenfold.peakMB),
			fmt.Sprintf("%.1fx the time, %.2fx the memory", longer, memory), fmt.Sprintf("<= %dx, %gx", tenfoldTime, tenfoldMemory), verdict(met),
		})
	}
	return allMet, printTable([]string{"through a pipe", "1x s", "10x s", "1x MB", "10x MB", "ratio", "bar", ""}, rows)
}

// repeatAsPipe writes fp.data in pipe format, passes times over, unless that is
// there. The records keep perf's own order and rounds.
func repeatAsPipe(path string, passes int) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	f, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	defer f.Close()
	var w *writer.Writer
	for pass := range passes {
		r, err := reader.Open("fp.data")
		if err == nil && w == nil {
			w, err = writer.NewPipe(f, r.Session, writer.Options{})
		}
		if err == nil {
			err = errors.Join(copyPass(w, r.Streams[0], pass), r.Close())
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(w.Close(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func copyPass(w *writer.Writer, s *reader.Stream, pass int) error {
	for b := new(perfdata.Batch); ; {
		if err := s.ReadBatch(b); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kept := b.Records[:0]
		for _, t := range b.Records {
			if t.Time != 0 {
				postpone(t, pass)
			} else if pass > 0 && t.Record.Type() != perfdata.TypeFinishedRound {
				continue
			}
			kept = append(kept, t)
		}
		if err := w.Write(kept...); err != nil {
			return err
		}
	}
}
