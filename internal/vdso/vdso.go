// Package vdso reads the running kernel's vDSO.
package vdso

import (
	"fmt"
	"os"
	"strings"
)

// Name is what a vDSO's mapping is called.
const Name = "[vdso]"

// Own returns the image that is mapped into this process, or nil.
func Own() []byte {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if !strings.HasSuffix(line, " "+Name+"\n") {
			continue
		}
		var start, end int64
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return nil
		}
		mem, err := os.Open("/proc/self/mem")
		if err != nil {
			return nil
		}
		image := make([]byte, end-start)
		_, err = mem.ReadAt(image, start)
		_ = mem.Close()
		if err != nil {
			return nil
		}
		return image
	}
	return nil
}
