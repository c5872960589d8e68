package testenv

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// VM returns the directory that test/vm/setup.sh has filled.
func VM(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the VM")
	}
	if runtime.GOARCH != "amd64" {
		Missing(t, "the VM runs x86-64 programs")
	}
	Tool(t, "qemu-system-x86_64")
	cache, _ := os.UserCacheDir() // without one, the rig is not found
	dir := cmp.Or(os.Getenv("PERFPIPE_VM_CACHE"), filepath.Join(cache, "perfpipe-vm"))
	if _, err := os.Stat(filepath.Join(dir, "base.cpio")); err != nil {
		Missing(t, "the VM is not set up (run test/vm/setup.sh): "+err.Error())
	}
	return dir
}
