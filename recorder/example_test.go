//go:build linux

package recorder_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/perfpipe/perfpipe/recorder"
)

// Profile a command, with call graphs, into a directory that perf report reads.
func Example() {
	r, err := recorder.Start(recorder.Config{
		Dir:       "run",
		Command:   exec.Command("sh", "-c", "head -c 10000000 /dev/urandom | gzip > /dev/null"),
		CallGraph: "fp",
		Warn:      func(message string) { log.Print(message) },
	})
	if err != nil {
		log.Fatal(err)
	}
	summary, err := r.Wait()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d samples in %s, %d lost; %v\n", summary.Samples, summary.Dirs[0], summary.Lost, summary.Command)
}

// Keep the last moments of this very process, and save them when a request is slow.
func ExampleRecorder_Rotate() {
	r, err := recorder.Start(recorder.Config{Dir: "flight", PIDs: []int{os.Getpid()}, CallGraph: "fp", Overwrite: true})
	if err != nil {
		log.Fatal(err)
	}
	for range 100 {
		start := time.Now()
		if _, _ = os.ReadDir("/usr/bin"); time.Since(start) > 10*time.Millisecond {
			r.Rotate()
		}
	}
	r.Stop()
	summary, err := r.Wait()
	fmt.Println(summary.Dirs, err)
}
