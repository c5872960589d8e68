package testenv

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PerfEvents ends a test that cannot sample its own processes.
func PerfEvents(t testing.TB) {
	t.Helper()
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel}
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		Missing(t, "perf events are not allowed here: "+err.Error())
	}
	_ = unix.Close(fd)
}
