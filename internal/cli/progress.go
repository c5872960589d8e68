package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

const progressInterval = 250 * time.Millisecond

// progress is one status line, redrawn in place. Job.mu guards it.
type progress struct {
	line  func() string
	shown bool
	stop  chan struct{}
}

func (p *progress) erase(w io.Writer) {
	if p.shown {
		fmt.Fprint(w, "\r\x1b[K")
		p.shown = false
	}
}

// ShowProgress draws what line returns, from another goroutine, until the job
// ends or the next call. It does nothing unless stderr is a terminal.
func (j *Job) ShowProgress(line func() string) {
	if j.quiet || !term.IsTerminal(int(os.Stderr.Fd())) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.progress.line = line; j.progress.stop == nil {
		j.progress.stop = make(chan struct{})
		go j.drawProgress(j.progress.stop)
	}
}

func (j *Job) drawProgress(stop chan struct{}) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		j.mu.Lock()
		if j.progress.line != nil {
			fmt.Fprintf(j.stderr, "\r\x1b[K%s: %s", j.name, printable(j.progress.line()))
			j.progress.shown = true
		}
		j.mu.Unlock()
	}
}

func (j *Job) stopProgress() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress.erase(j.stderr)
	if j.progress.stop != nil {
		close(j.progress.stop)
	}
	j.progress = progress{}
}
