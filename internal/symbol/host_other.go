//go:build !linux

package symbol

import "os"

func kernelRelease() string { return "" }

func identify(*os.File, File) identity { return unproven }

func writtenSince(*os.File, int64) bool { return false }
