package writer_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// Turn a directory into a compressed pipe, as perfmerge -z does.
func Example() {
	recording, err := reader.Open("../../testdata/threads-task-6.12.data")
	if err != nil {
		log.Fatal(err)
	}
	var out bytes.Buffer
	w, err := writer.NewPipe(&out, recording.Session, writer.Options{Compress: true})
	if err != nil {
		log.Fatal(err)
	}
	merger := ordered.New(recording.Streams)
	for {
		records, err := merger.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = w.Write(records...)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	if err := errors.Join(w.Close(), merger.Close(), recording.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.8s, with %d faults\n", out.Bytes(), len(recording.Damage()))
	// Output: PERFILE2, with 0 faults
}
