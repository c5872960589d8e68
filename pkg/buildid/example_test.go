package buildid_test

import (
	"fmt"
	"log"
	"os"

	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// Store a binary under its build-id, and find it again by the id alone.
func Example() {
	const binary = "../../testdata/rootfs/opt/demo/bin/mixer"
	id, err := buildid.ReadFile(binary)
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "cache") // perf's own cache is buildid.DefaultDir()
	if err != nil {
		log.Fatal(err)
	}
	cache := buildid.Cache{Dir: dir}
	f, err := os.Open(binary)
	if err != nil {
		log.Fatal(err)
	}
	if err := cache.Add(id, "/opt/demo/bin/mixer", buildid.ELF, f); err != nil {
		log.Fatal(err)
	}
	f.Close()

	path, found := cache.Find(id, buildid.ELF)
	stored, err := buildid.ReadFile(path)
	fmt.Println(found, buildid.Match(id, stored), err)
	os.RemoveAll(dir)
	// Output: true true <nil>
}
