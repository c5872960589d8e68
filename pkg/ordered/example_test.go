package ordered_test

import (
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// Count the samples of a directory's streams, in time order.
func Example() {
	recording, err := reader.Open("../../testdata/threads-z-6.12.data")
	if err != nil {
		log.Fatal(err)
	}
	merger := ordered.New(recording.Streams)
	samples := 0
	for {
		records, err := merger.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		for _, t := range records {
			if t.Record.Type() == perfdata.TypeSample {
				samples++
			}
		}
	}
	fmt.Println(samples, "samples,", merger.Late(), "late")
	if err := errors.Join(merger.Close(), recording.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: 2190 samples, 0 late
}
