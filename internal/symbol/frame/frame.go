// Package frame holds what every source of symbols has in common: the
// description of one function at one address, and how its name is spelt.
package frame

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A Frame is one function, inlined or not, that is active at an address.
// What is unknown is empty or zero.
type Frame struct {
	Function  string // demangled, without parameters
	Linkage   string // as the linker knows it
	File      string
	Line      int // of the address or, in a caller, of the inlined call
	StartLine int // of the function's declaration
}

const (
	// A short mangled name can stand for an exponentially long one.
	maxDemangledLog2 = 16
	maxMangled       = 1 << 15
)

// Demangle returns a C++ or Rust linker name as perf report prints it: with
// template arguments, and without parameters, return type, clone suffix,
// symbol version or hash. Any other name comes back unchanged.
func Demangle(name string) string {
	if len(name) > maxMangled || !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") && !strings.HasPrefix(name, "_GLOBAL_") {
		return name
	}
	bare, _, _ := strings.Cut(name, "@")
	plain, err := demangle.ToString(bare, demangle.NoParams, demangle.MaxLength(maxDemangledLog2))
	if err != nil || plain == "" {
		return name
	}
	return plain
}
