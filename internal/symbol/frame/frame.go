// Package frame holds what every source of symbols has in common: the
// description of one function at one address, and how its name is spelt.
package frame

import (
	"cmp"
	"regexp"
	"strconv"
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

// javaMethod matches what perf's JVMTI agent writes: Ljava/lang/String;hashCode()I.
var javaMethod = regexp.MustCompile(`^L([^;(\s]+);([^;(\s]+)\(\S*\)\S+$`)

// Demangle returns a C++, Rust or Java linker name as perf report prints it: with
// template arguments, and without parameters, return type, clone suffix,
// symbol version or hash. Any other name comes back unchanged.
func Demangle(name string) string {
	if strings.HasPrefix(name, "L") {
		if parts := javaMethod.FindStringSubmatch(name); parts != nil {
			return strings.ReplaceAll(parts[1], "/", ".") + "." + parts[2]
		}
	}
	if len(name) > maxMangled || !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") && !strings.HasPrefix(name, "_GLOBAL_") {
		return name
	}
	bare, _, _ := strings.Cut(name, "@")
	if strings.HasPrefix(bare, "_R") {
		if plain, ok := demangleRust(bare); ok && plain != "" {
			return plain
		}
	}
	plain, err := demangle.ToString(keepUnderscores(bare), demangle.NoParams, demangle.MaxLength(maxDemangledLog2))
	if err != nil || plain == "" {
		return name
	}
	if strings.Contains(bare, "JE") && strings.Contains(plain, "> >") {
		return cmp.Or(closeAfterEmptyPacks(bare), plain)
	}
	return plain
}

// closeAfterEmptyPacks demangles a C++ name with a habit of perf's demangler:
// template arguments that end in an empty pack close with ">>", not "> >".
func closeAfterEmptyPacks(name string) string {
	tree, err := demangle.ToAST(name, demangle.NoParams)
	if err != nil {
		return ""
	}
	const mark = "\x00"
	seen := map[demangle.AST]bool{}
	tree.Traverse(func(node demangle.AST) bool {
		if seen[node] {
			return false
		}
		seen[node] = true
		if t, ok := node.(*demangle.Template); ok && len(t.Args) > 1 {
			last := &t.Args[len(t.Args)-1]
			if pack, ok := (*last).(*demangle.ArgumentPack); ok && len(pack.Args) == 0 {
				*last = &demangle.Name{Name: mark}
			}
		}
		return true
	})
	marked := demangle.ASTToString(tree, demangle.NoParams, demangle.MaxLength(maxDemangledLog2))
	return strings.ReplaceAll(strings.ReplaceAll(marked, ", "+mark, ""), mark, "")
}

// keepUnderscores doubles the underscore that starts a part of a legacy Rust
// name, because the demangler drops one and would turn _foo into foo.
func keepUnderscores(name string) string {
	const hashPrefix, hashLen = "17h", len("17h0123456789abcdefE")
	hash := strings.LastIndex(name, hashPrefix)
	if !strings.HasPrefix(name, "_ZN") || hash < 0 || len(name) < hash+hashLen || name[hash+hashLen-1] != 'E' {
		return name
	}
	fixed := []byte("_ZN")
	for rest := name[len(fixed):hash]; rest != ""; {
		text := strings.TrimLeft(rest, "0123456789")
		n, err := strconv.Atoi(rest[:len(rest)-len(text)])
		if err != nil || n > len(text) {
			return name
		}
		part := text[:n]
		if strings.HasPrefix(part, "_") {
			part = "_" + part
		}
		fixed, rest = append(strconv.AppendInt(fixed, int64(len(part)), 10), part...), text[n:]
	}
	return string(fixed) + name[hash:]
}
