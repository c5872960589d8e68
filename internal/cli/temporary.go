package cli

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// temporaries are the outputs under way, which a signal must not leave behind.
var temporaries struct {
	sync.Mutex
	names map[string]bool
}

// createTemporary makes a file of mode 0600 in dir.
func createTemporary(dir string) (*os.File, error) {
	temporaries.Lock()
	defer temporaries.Unlock()
	if temporaries.names == nil {
		temporaries.names = map[string]bool{}
		signals := make(chan os.Signal, 1)
		for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
			if !signal.Ignored(s) {
				signal.Notify(signals, s)
			}
		}
		go removeOnSignal(signals)
	}
	f, err := os.CreateTemp(dir, ".perfpipe-*.tmp")
	if err == nil {
		temporaries.names[f.Name()] = true
	}
	return f, err
}

func removeOnSignal(signals chan os.Signal) {
	s := <-signals
	temporaries.Lock() // and never unlocked, so that nothing is renamed from now on
	for name := range temporaries.names {
		_ = os.Remove(name) // there is no one left to tell
	}
	signal.Reset(s)
	dieOf(s)
}

func renameTemporary(name, to string) error {
	temporaries.Lock()
	defer temporaries.Unlock()
	err := os.Rename(name, to)
	if err == nil {
		delete(temporaries.names, name)
	}
	return err
}

func removeTemporary(name string) {
	temporaries.Lock()
	defer temporaries.Unlock()
	if temporaries.names[name] {
		_ = os.Remove(name) // the failure that led here is the one to report
		delete(temporaries.names, name)
	}
}
