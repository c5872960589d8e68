package frame

import (
	"strconv"
	"strings"
)

// demangleRust decodes Rust's v0 scheme, as "v0 Symbol Format" in the rustc
// book defines it. It gives up on non-ASCII names and structured constants.
//
// The library that does the rest reads the "00" of two nested closures as one
// number, and so gives them the name of another.
func demangleRust(name string) (plain string, ok bool) {
	name, _, _ = strings.Cut(name, ".")
	d := rustDecoder{text: name[len("_R"):]}
	d.path(true)
	if d.at < len(d.text) { // the crate that instantiated it
		d.quiet = true
		d.path(false)
	}
	return string(d.out), !d.failed && d.at == len(d.text)
}

const (
	maxRustDepth = 500
	maxRustSteps = 1 << 18
)

// A rustDecoder has a method for each rule of the grammar. Once it has failed, the text seems to have ended.
type rustDecoder struct {
	text         string
	at           int
	out          []byte
	quiet        bool
	failed       bool
	depth, steps int
	lifetimes    uint64 // bound by the enclosing binders
}

var rustBasicTypes = [256]string{
	'a': "i8", 'b': "bool", 'c': "char", 'd': "f64", 'e': "str", 'f': "f32", 'h': "u8", 'i': "isize", 'j': "usize", 'l': "i32", 'm': "u32",
	'n': "i128", 'o': "u128", 'p': "_", 's': "i16", 't': "u16", 'u': "()", 'v': "...", 'x': "i64", 'y': "u64", 'z': "!",
}

func (d *rustDecoder) print(parts ...string) {
	if d.quiet {
		return
	}
	for _, s := range parts {
		d.out = append(d.out, s...)
	}
	d.require(len(d.out) <= 1<<maxDemangledLog2)
}

func (d *rustDecoder) require(condition bool) bool {
	d.failed = d.failed || !condition
	return !d.failed
}

func (d *rustDecoder) peek() byte {
	if d.failed || d.at == len(d.text) {
		return 0
	}
	return d.text[d.at]
}

func (d *rustDecoder) next() byte {
	c := d.peek()
	if d.require(c != 0) {
		d.at++
	}
	return c
}

func (d *rustDecoder) eat(c byte) bool { return d.peek() == c && d.next() == c }

// enter and leave bound the recursion and the work that back references can cause.
func (d *rustDecoder) enter() {
	d.depth, d.steps = d.depth+1, d.steps+1
	d.require(d.depth < maxRustDepth && d.steps < maxRustSteps)
}

func (d *rustDecoder) leave() { d.depth-- }

// list decodes items up to an E, and returns their number.
func (d *rustDecoder) list(separator string, item func()) (n int) {
	for ; !d.failed && !d.eat('E'); n++ {
		if n > 0 {
			d.print(separator)
		}
		item()
	}
	return n
}

func (d *rustDecoder) base62() (n uint64) {
	if d.eat('_') {
		return 0
	}
	for !d.failed && !d.eat('_') {
		digit := strings.IndexByte("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", d.next())
		d.require(digit >= 0)
		n = n*62 + uint64(digit)
	}
	return n + 1
}

// optional decodes a number that is there only if its tag is, and is otherwise zero.
func (d *rustDecoder) optional(tag byte) uint64 {
	if !d.eat(tag) {
		return 0
	}
	return d.base62() + 1
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (d *rustDecoder) identifier() string {
	first := d.next()
	n := int(first - '0')
	for d.require(isDigit(first) && n <= len(d.text)) && first != '0' && isDigit(d.peek()) {
		n = n*10 + int(d.next()-'0')
	}
	if d.eat('_'); !d.require(n <= len(d.text)-d.at) {
		return ""
	}
	d.at += n
	return d.text[d.at-n : d.at]
}

// backReference decodes an earlier part of the text again. Its B has been read.
func (d *rustDecoder) backReference(decode func()) {
	here := d.at - 1
	if target := d.base62(); d.require(target < uint64(here)) && !d.quiet {
		resume := d.at
		d.at = int(target)
		decode()
		d.at = resume
	}
}

// path decodes a path. In a value, unlike a type, "::" comes before generic arguments.
func (d *rustDecoder) path(inValue bool) {
	if d.openPath(inValue) {
		d.print(">")
	}
}

// openPath is path without the ">" that ends generic arguments. It reports whether one is due.
func (d *rustDecoder) openPath(inValue bool) (open bool) {
	d.enter()
	defer d.leave()
	switch tag := d.next(); tag {
	case 'C':
		d.optional('s')
		d.print(d.identifier())
	case 'N':
		d.nested(inValue)
	case 'M', 'X', 'Y':
		if tag != 'Y' { // where the impl block is
			wasQuiet := d.quiet
			d.quiet = true
			d.optional('s')
			d.path(false)
			d.quiet = wasQuiet
		}
		d.print("<")
		d.typ()
		if tag != 'M' {
			d.print(" as ")
			d.path(false)
		}
		d.print(">")
	case 'I':
		if d.path(inValue); inValue {
			d.print("::")
		}
		d.print("<")
		d.list(", ", d.argument)
		return true
	case 'B':
		d.backReference(func() { open = d.openPath(inValue) })
	default:
		d.failed = true
	}
	return open
}

func (d *rustDecoder) nested(inValue bool) {
	namespace := d.next()
	d.path(inValue)
	index, name := d.optional('s'), d.identifier()
	if namespace >= 'a' {
		if name != "" {
			d.print("::", name)
		}
		return
	}
	switch namespace {
	case 'C':
		d.print("::{closure")
	case 'S':
		d.print("::{shim")
	default:
		d.print("::{", string(rune(namespace)))
	}
	if name != "" {
		d.print(":", name)
	}
	d.print("#", strconv.FormatUint(index, 10), "}")
}

func (d *rustDecoder) argument() {
	switch {
	case d.eat('L'):
		d.lifetime(d.base62())
	case d.eat('K'):
		d.constant()
	default:
		d.typ()
	}
}

func (d *rustDecoder) lifetime(index uint64) {
	switch level := d.lifetimes - index; {
	case index == 0:
		d.print("'_")
	case !d.require(index <= d.lifetimes):
	case level < 26:
		d.print("'", string(rune('a'+level)))
	default:
		d.print("'_", strconv.FormatUint(level, 10))
	}
}

// bound decodes a binder, if there is one, and then what is in its scope.
func (d *rustDecoder) bound(scope func()) {
	outer := d.lifetimes
	if n := d.optional('G'); n > 0 && d.require(n < maxRustDepth) {
		for separator := "for<"; n > 0; n, separator = n-1, ", " {
			d.lifetimes++
			d.print(separator)
			d.lifetime(1)
		}
		d.print("> ")
	}
	scope()
	d.lifetimes = outer
}

func (d *rustDecoder) typ() {
	d.enter()
	defer d.leave()
	if strings.IndexByte("CNMXYI", d.peek()) >= 0 {
		d.path(false)
		return
	}
	switch tag := d.next(); tag {
	case 'R', 'Q':
		d.print("&")
		if index := d.optional('L'); index > 1 {
			d.lifetime(index - 1)
			d.print(" ")
		}
		if tag == 'Q' {
			d.print("mut ")
		}
		d.typ()
	case 'P':
		d.print("*const ")
		d.typ()
	case 'O':
		d.print("*mut ")
		d.typ()
	case 'A', 'S':
		d.print("[")
		if d.typ(); tag == 'A' {
			d.print("; ")
			d.constant()
		}
		d.print("]")
	case 'T':
		if d.print("("); d.list(", ", d.typ) == 1 {
			d.print(",")
		}
		d.print(")")
	case 'F':
		d.bound(d.signature)
	case 'D':
		d.print("dyn ")
		d.bound(func() { d.list(" + ", d.trait) })
		if index := d.optional('L'); d.require(index > 0) && index > 1 {
			d.print(" + ")
			d.lifetime(index - 1)
		}
	case 'B':
		d.backReference(d.typ)
	default:
		d.require(rustBasicTypes[tag] != "")
		d.print(rustBasicTypes[tag])
	}
}

func (d *rustDecoder) signature() {
	if d.eat('U') {
		d.print("unsafe ")
	}
	if d.eat('K') {
		abi := "C"
		if !d.eat('C') {
			abi = strings.ReplaceAll(d.identifier(), "_", "-")
		}
		d.print(`extern "`, abi, `" `)
	}
	d.print("fn(")
	d.list(", ", d.typ)
	if d.print(")"); !d.eat('u') {
		d.print(" -> ")
		d.typ()
	}
}

// trait decodes a trait, whose associated types go among its generic arguments.
func (d *rustDecoder) trait() {
	open := d.openPath(false)
	for ; d.eat('p'); open = true {
		if open {
			d.print(", ")
		} else {
			d.print("<")
		}
		d.print(d.identifier(), " = ")
		d.typ()
	}
	if open {
		d.print(">")
	}
}

func (d *rustDecoder) constant() {
	d.enter()
	defer d.leave()
	kind := d.next()
	switch kind {
	case 'B':
		d.backReference(d.constant)
		return
	case 'p':
		d.print("_")
		return
	}
	if d.eat('n') {
		d.print("-")
	}
	digits, _, ended := strings.Cut(d.text[d.at:], "_")
	n, err := strconv.ParseUint("0"+digits, 16, 64)
	if !d.require(ended && err == nil) {
		return
	}
	d.at += len(digits) + 1
	switch {
	case kind == 'b':
		d.print(strconv.FormatBool(n != 0))
	case kind == 'c':
		d.print(strconv.QuoteRuneToASCII(rune(n)))
	case d.require(strings.IndexByte("ahijlmnostxy", kind) >= 0):
		d.print(strconv.FormatUint(n, 10))
	}
}
