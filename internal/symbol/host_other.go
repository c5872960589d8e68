//go:build !linux

package symbol

import "os"

func kernelRelease() string { return "" }

func ownVDSO() []byte { return nil }

func identify(*os.File, File) identity { return unproven }
