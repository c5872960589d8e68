//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A cost is what one run of a command took.
type cost struct {
	wall   time.Duration
	peakMB float64 // of its largest process
}

// measure runs a shell line that may write to a file named out, which is
// removed first, off the clock. Peak memory comes from GNU time, because what
// wait4 says of our own child starts from the size of this process.
func measure(line string) (cost, error) {
	if err := clearOutput(); err != nil {
		return cost{}, err
	}
	var stderr bytes.Buffer
	cmd := exec.Command("time", "-f", "%M", "-o", "peak", "sh", "-c", line)
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", line, err, stderr.Bytes())
	}
	wall := time.Since(start)
	text, err := os.ReadFile("peak")
	if err != nil {
		return cost{}, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	return cost{wall, kib * 1024 / 1e6}, err
}

// clearOutput removes the last run's output, and lets the disk settle.
func clearOutput() error {
	defer syscall.Sync()
	return errors.Join(os.RemoveAll("out"), os.RemoveAll("out.old"))
}

// best keeps the shortest time, which has the least of other work in it, and the most memory.
func (c cost) best(other cost) cost {
	if c.wall == 0 {
		return other
	}
	return cost{min(c.wall, other.wall), max(c.peakMB, other.peakMB)}
}
