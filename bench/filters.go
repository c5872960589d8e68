//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"time"
)

// A filterJob is one of our commands beside a peer that does the nearest thing.
type filterJob struct {
	name, ours, peer string
	// samply is an input that samply, if it is installed, imports as a second peer. It looks up no names.
	samply string
	// The bar: at least this many times as fast as the peer, or at most this
	// many times its time, and at most this much memory.
	faster, slower, peakMB float64
	// prepare makes inputs that record.sh does not.
	prepare func() error
}

const (
	catDir       = "cat fp.dir/data* > out"
	scriptFP     = "perf script --no-inline -i fp.data > /dev/null"
	slowPeerTime = 10 * time.Second
)

var filterJobs = []filterJob{
	{name: "merge", ours: "perfmerge fp.dir > out", peer: catDir, slower: 1.3, peakMB: 32},
	{name: "merge 256 streams", ours: "perfmerge fp256.dir > out", peer: "cat fp256.dir/data* > out", slower: 2.5, peakMB: 128, prepare: dealStreams},
	{name: "merge 10x", ours: "perfmerge fp10.dir > /dev/null", peer: "cat fp10.dir/data* > /dev/null", peakMB: 32, prepare: repeatStreams},
	{name: "merge zstd", ours: "perfmerge fpz.dir > out", peer: "zstd -qdc fpz.zst/* > out", slower: 1.3, peakMB: 64, prepare: extractZstd},
	{name: "inject -b", ours: "perfinject -b --buildid-dir inject.cache -o out fp.data", peer: "perf inject -b -i fp.data -o out", faster: 4, peakMB: 128},
	{name: "arrow", ours: "perfconv --to arrow --no-inline fp.data > out", peer: scriptFP, samply: "fp.data", faster: 15, peakMB: 200},
	{name: "arrow dwarf", ours: "perfconv --to arrow dwarf.data > out", peer: "perf script --inline -i dwarf.data > /dev/null", samply: "dwarf.data", faster: 10, peakMB: 150},
	{name: "parquet", ours: "perfconv --to parquet --no-inline fp.data > out", peer: scriptFP, faster: 4, peakMB: 500},
	{name: "pprof", ours: "perfconv --to pprof --no-inline fp.data > out", peer: scriptFP, samply: "fp.data", faster: 7, peakMB: 500},
}

func compareFilters(selected func(string) bool) (bool, error) {
	var rows [][]string
	allMet, slowPeers := true, map[string]cost{}
	for _, job := range filterJobs {
		if !selected(job.name) {
			continue
		}
		ours, oneCore, peer, err := job.measure(slowPeers)
		if err != nil {
			return false, err
		}
		ratio := peer.wall.Seconds() / ours.wall.Seconds()
		met := ratio >= job.faster && (job.slower == 0 || 1/ratio <= job.slower) && ours.peakMB <= job.peakMB
		allMet = allMet && met
		speed, bar := fmt.Sprintf("%.2fx the time", 1/ratio), ""
		if job.faster > 0 {
			speed, bar = fmt.Sprintf("%.1fx as fast", ratio), fmt.Sprintf(">= %gx, ", job.faster)
		} else if job.slower > 0 {
			bar = fmt.Sprintf("<= %gx, ", job.slower)
		}
		rows = append(rows, []string{
			job.name, seconds(ours), seconds(oneCore), fmt.Sprintf("%.0f", ours.peakMB), seconds(peer), fmt.Sprintf("%.0f", peer.peakMB),
			speed, fmt.Sprintf("%s%g MB", bar, job.peakMB), verdict(met), job.peer,
		})
		if job.samply != "" {
			row, err := besideSamply(job.samply, ours, slowPeers)
			if err != nil {
				return false, err
			}
			rows = append(rows, row)
		}
	}
	return allMet, printTable([]string{"job", "s", "s on 1 core", "MB", "peer s", "peer MB", "ratio", "bar", "", "peer"}, rows)
}

func besideSamply(input string, ours cost, measured map[string]cost) (row []string, err error) {
	line := "samply import --save-only -o out " + input
	if _, missing := exec.LookPath("samply"); missing == nil {
		if _, ok := measured[line]; !ok {
			measured[line], err = measure(line)
		}
		c := measured[line]
		speed := fmt.Sprintf("%.1fx as fast", c.wall.Seconds()/ours.wall.Seconds())
		return []string{"", "", "", "", seconds(c), fmt.Sprintf("%.0f", c.peakMB), speed, "", "", line}, err
	}
	return []string{"", "", "", "", "", "", "", "", "", "samply is not installed; conda-forge has it"}, nil
}

func seconds(c cost) string { return fmt.Sprintf("%.2f", c.wall.Seconds()) }

// measure takes turns with the peer. A slow peer runs once, for all its jobs.
func (job *filterJob) measure(slowPeers map[string]cost) (ours, oneCore, peer cost, err error) {
	if job.prepare != nil {
		if err = job.prepare(); err != nil {
			return
		}
	}
	run := func(best *cost, line string) {
		var c cost
		if err == nil {
			c, err = measure(line)
			*best = best.best(c)
		}
	}
	for i := range *runs {
		if run(&ours, job.ours); i < 2 {
			run(&oneCore, "taskset -pc 0 $$ > /dev/null; "+job.ours)
		}
		if slow, ok := slowPeers[job.peer]; ok {
			peer = slow
		} else if run(&peer, job.peer); peer.wall > slowPeerTime {
			slowPeers[job.peer] = peer
		}
	}
	return
}
