// Package folded sums samples into the folded stacks that flame graph tools
// read: a line "thread;outermost;…;leaf count" for each distinct stack, sorted.
//
// If several events have samples, each line starts with its event's name, since
// their counts must not be added. Labels come before that, as "key=value".
package folded

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/perfpipe/perfpipe/internal/resolve"
)

// Options say what the lines hold.
type Options struct {
	// Period sums the samples' periods instead of counting them.
	Period bool
	Labels []resolve.Label
}

// A Writer is a resolve.Sink. It writes nothing before Close.
type Writer struct {
	Options
	out io.Writer

	// words are the distinct names as they are printed. The others give the
	// word of each of the catalog's, the last as a part of a key.
	words                  []string
	index                  map[string]uint32
	events, threads, names []uint32
	locations              []byte
	locationEnds           []int32

	// A key is words, of 4 bytes each, from the event's to the leaf's.
	lines []line
	byKey map[string]int
	key   []byte
}

type line struct {
	key   string
	value uint64
}

const (
	wordSize = 4
	unknown  = "[unknown]"
)

// New returns a writer to out.
func New(out io.Writer, o Options) *Writer {
	w := &Writer{Options: o, out: out, index: map[string]uint32{}, byKey: map[string]int{}, locationEnds: []int32{0}}
	w.threads = []uint32{w.word(unknown)} // for resolve.None
	return w
}

// trailingNumber is what tools would take for the first of a differential profile's two counts.
var trailingNumber = regexp.MustCompile(` ([\d.]+)$`)

// escape makes a name one frame of one line, whatever it holds.
func escape(name string) string {
	name = strings.Map(func(c rune) rune {
		switch {
		case c == ';':
			return ':'
		case unicode.IsControl(c) || unicode.IsSpace(c):
			return ' '
		}
		return c
	}, name)
	return cmp.Or(trailingNumber.ReplaceAllString(strings.TrimSpace(name), "_$1"), unknown)
}

func (w *Writer) word(name string) uint32 {
	text := escape(name)
	id, ok := w.index[text]
	if !ok {
		id = uint32(len(w.words))
		w.index[text], w.words = id, append(w.words, text)
	}
	return id
}

func (w *Writer) learn(c *resolve.Catalog) {
	for _, e := range c.Events[len(w.events):] {
		w.events = append(w.events, w.word(e.Name))
	}
	for _, name := range c.Strings[len(w.threads)-1:] {
		w.threads = append(w.threads, w.word(name))
	}
	for _, name := range c.Names[len(w.names):] {
		w.names = append(w.names, w.word(name))
	}
	for i := len(w.locationEnds) - 1; i < len(c.Locations); i++ {
		for _, f := range slices.Backward(c.FramesOf(&c.Locations[i])) {
			w.locations = binary.BigEndian.AppendUint32(w.locations, w.names[f.Name])
		}
		w.locationEnds = append(w.locationEnds, int32(len(w.locations)))
	}
}

// Write adds a batch to the sums.
func (w *Writer) Write(b *resolve.Batch) error {
	w.learn(&b.Catalog)
	for i := range b.Samples {
		s := &b.Samples[i]
		key := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(w.key[:0], w.events[s.Event]), w.threads[s.Comm+1])
		for _, location := range slices.Backward(b.Stack(s)) {
			key = append(key, w.locations[w.locationEnds[location]:w.locationEnds[location+1]]...)
		}
		at, ok := w.byKey[string(key)]
		if w.key = key; !ok {
			at, w.lines = len(w.lines), append(w.lines, line{key: string(key)})
			w.byKey[w.lines[at].key] = at
		}
		if w.Period {
			w.lines[at].value += s.Period
		} else {
			w.lines[at].value++
		}
	}
	return nil
}

func wordAt(key string, at int) uint32 { return binary.BigEndian.Uint32([]byte(key[at : at+wordSize])) }

// compare orders lines by their frames' names.
func (w *Writer) compare(a, b line) int {
	for at := 0; at < min(len(a.key), len(b.key)); at += wordSize {
		if x, y := wordAt(a.key, at), wordAt(b.key, at); x != y {
			return strings.Compare(w.words[x], w.words[y])
		}
	}
	return len(a.key) - len(b.key)
}

// Close writes the lines.
func (w *Writer) Close() error {
	w.byKey = nil
	slices.SortFunc(w.lines, w.compare)
	first := 0
	if n := len(w.lines); n > 0 && wordAt(w.lines[0].key, 0) == wordAt(w.lines[n-1].key, 0) {
		first = wordSize // there is one event
	}
	var text []byte
	for _, l := range w.Labels {
		text = append(append(text, escape(l.Key+"="+l.Value)...), ';')
	}
	out, labels := bufio.NewWriterSize(w.out, 256<<10), len(text)
	for _, l := range w.lines {
		text = text[:labels]
		for at := first; at < len(l.key); at += wordSize {
			text = append(append(text, w.words[wordAt(l.key, at)]...), ';')
		}
		text[len(text)-1] = ' '
		text = append(strconv.AppendUint(text, l.value, 10), '\n')
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return out.Flush()
}
