package perfdata_test

import (
	"fmt"
	"log"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// An attr lays a sample out, and a session's decoder takes it apart again.
func Example() {
	attr := perfdata.Attr{
		Type: perfdata.PMUSoftware, Flags: perfdata.FlagExcludeGuest,
		SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleCallchain,
	}
	record, err := attr.AppendSample(nil, uint16(perfdata.ModeUser), &perfdata.Sample{
		Stamp: perfdata.Stamp{PID: 42, TID: 43}, IP: 0x1100, Callchain: perfdata.NewWords(0x1100, 0x1230),
	})
	if err != nil {
		log.Fatal(err)
	}

	session := &perfdata.Session{Events: []perfdata.Event{{Attr: attr}}}
	decoder, err := session.Decoder()
	if err != nil {
		log.Fatal(err)
	}
	var s perfdata.Sample
	if event := decoder.Sample(record, &s); event >= 0 {
		fmt.Printf("%s in thread %d: %#x\n", session.EventName(event), s.TID, s.Callchain.Values())
	}
	// Output: cpu-clock in thread 43: [0x1100 0x1230]
}
