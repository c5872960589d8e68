package reader_test

import (
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// Count the samples of a compressed directory, stream by stream. Package
// ordered would give them in time order.
func Example() {
	r, err := reader.Open("../../testdata/threads-z-6.12.data")
	if err != nil {
		log.Fatal(err)
	}
	var batch perfdata.Batch
	samples := 0
	for _, stream := range r.Streams {
		for err = stream.ReadBatch(&batch); err == nil; err = stream.ReadBatch(&batch) {
			for _, t := range batch.Records {
				if t.Record.Type() == perfdata.TypeSample {
					samples++
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			log.Fatal(err)
		}
	}
	for _, fault := range r.Damage() {
		fmt.Println("incomplete:", fault)
	}
	fmt.Println(samples, "samples of", r.Session.EventName(0), "in a", r.Format)
	if err := r.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 2190 samples of cpu-clock in a directory
}
