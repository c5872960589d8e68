//go:build linux

// Bench times the commands beside their peers, in turns, and prints the ratios
// with peak memory. It exits 1 if a job misses its bar.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
)

var (
	binDir  = flag.String("bin", "bin", "the directory of the commands")
	dataDir = flag.String("dir", "", "the directory that record.sh filled")
	only    = flag.String("run", "", "run only the sections and jobs that match this regular expression")
	runs    = flag.Int("n", 5, "runs of each command; the fastest counts")
)

// A section prints one table and reports whether every bar in it was met.
// Commands run in the data directory, with ours on PATH.
type section struct {
	name string
	run  func(selected func(job string) bool) (bool, error)
}

var sections = []section{{"filters", compareFilters}, {"tenfold", compareTenfold}, {"dwarf", compareUnwound}, {"recorder", compareStart}, {"recorder", compareRecording}}

func main() {
	log.SetFlags(0)
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	if err == nil {
		err = enterDataDir()
	}
	if err != nil {
		log.Fatal(err)
	}
	allMet := true
	for _, s := range sections {
		met, err := s.run(func(job string) bool { return pattern.MatchString(s.name + ": " + job) })
		if err != nil {
			log.Fatal(err)
		}
		allMet = allMet && met
	}
	if !allMet {
		log.Fatal("a bar was missed")
	}
}

func enterDataDir() error {
	bin, err := filepath.Abs(*binDir)
	if err != nil {
		return err
	}
	if err := os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return err
	}
	return os.Chdir(*dataDir)
}

// printTable prints rows under a heading, if there are any.
func printTable(heading []string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range slices.Insert(rows, 0, heading) {
		for _, cell := range row {
			fmt.Fprint(w, cell, "\t")
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
	return w.Flush()
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
