package cli

import (
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/perfpipe/perfpipe/internal/scratch"
)

// tidyOnSignal has a fatal signal first remove the files that are half written.
var tidyOnSignal = sync.OnceFunc(func() {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		s := <-signals
		scratch.Abandon()
		signal.Reset(s)
		dieOf(s)
	}()
})
