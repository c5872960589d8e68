//go:build !unix

package cli

import "os"

// appends reports whether f has contents, which is all that can be told here of >>.
func appends(f *os.File) bool {
	stat, err := f.Stat()
	return err != nil || stat.Size() > 0
}

func dieOf(os.Signal) { os.Exit(ExitFailed) }
