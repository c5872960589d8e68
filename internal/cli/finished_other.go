//go:build !linux

package cli

// FinishedBy returns 0: nothing was recorded on this machine.
func FinishedBy(_, _ string) int64 { return 0 }
