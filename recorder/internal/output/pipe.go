//go:build linux

package output

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

// A Pipe is a recording in pipe format. It is every CPU's sink, and safe for
// concurrent use: the threads take turns to write straight from their rings.
type Pipe struct {
	mu      sync.Mutex
	dst     io.Writer
	session *perfdata.Session // nil once the header is out
	omitted []string
	owed    int // rounds until a reader has released all that was written
	err     error
}

// NewPipe writes nothing until Begin.
func NewPipe(dst io.Writer, s *perfdata.Session) *Pipe { return &Pipe{dst: dst, session: s.Clone()} }

// Begin writes the header, with ids as its build-ids, and the prologue. It must precede Append.
func (p *Pipe) Begin(ids []perfdata.BuildID, prologue []perfdata.Timed) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.session.BuildIDs = ids
	w, err := writer.NewPipe(p.dst, p.session, writer.Options{})
	if err != nil {
		return err
	}
	defer w.Abort()
	for _, o := range w.Omitted() {
		p.omitted = append(p.omitted, o.What)
	}
	p.session, p.err = nil, cmp.Or(p.err, w.Write(prologue...), w.Close())
	return p.err
}

// Append writes whole records.
func (p *Pipe) Append(records []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.write(records); p.err != nil {
		return 0, p.err
	}
	p.owed = 2
	return len(records), nil
}

func (p *Pipe) write(b []byte) {
	if p.err == nil {
		_, p.err = p.dst.Write(b)
	}
}

// Store writes a BPF program or its BTF. The next Round reports a failure.
func (p *Pipe) Store(entry wire.FeatureEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r, fits := entry.Record(); !fits {
		p.omitted = append(p.omitted, fmt.Sprintf("a %v of %d bytes", entry.Feature, len(entry.Section)))
	} else if p.session != nil {
		p.err = cmp.Or(p.err, p.session.Apply(r))
	} else {
		p.write(r)
	}
}

// Round ends a round. Every ring must have been drained since the last one.
func (p *Pipe) Round() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owed > 0 {
		p.write(container.FinishedRound)
		p.owed--
	}
	return p.err
}

// Omitted lists what the format could not carry.
func (p *Pipe) Omitted() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.omitted
}
