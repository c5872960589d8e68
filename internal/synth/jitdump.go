package synth

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// A Jitdump is a little-endian jitdump of x86-64 code, as far as it has been built.
type Jitdump struct{ Bytes []byte }

// NewJitdump starts one with the given header flags.
func NewJitdump(flags uint64) *Jitdump {
	return &Jitdump{perfdata.NewWords(1<<32|0x4A695444, 62<<32|40, 1<<32, 0, flags)}
}

func (d *Jitdump) add(kind, time uint64, body []byte) {
	d.Bytes = append(append(d.Bytes, perfdata.NewWords(uint64(16+len(body))<<32|kind, time)...), body...)
}

// Load adds a function.
func (d *Jitdump) Load(time, addr, size, index uint64, name string) {
	d.add(0, time, append(append(perfdata.NewWords(0, addr, addr, size, index), name...), make([]byte, 1+size)...))
}

// Move moves the function of an index.
func (d *Jitdump) Move(time, from, to, size, index uint64) {
	d.add(1, time, perfdata.NewWords(0, to, from, to, size, index))
}

// Lines gives the next function at addr its lines, as pairs of offset and number.
func (d *Jitdump) Lines(time, addr uint64, file string, pairs ...uint64) {
	body := perfdata.NewWords(addr, uint64(len(pairs)/2))
	for ; len(pairs) > 0; pairs = pairs[2:] {
		body = append(append(append(body, perfdata.NewWords(addr+pairs[0], pairs[1])...), file...), 0)
	}
	d.add(2, time, body)
}
