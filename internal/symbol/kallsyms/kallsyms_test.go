package kallsyms

import (
	"fmt"
	"strings"
	"testing"
)

const sample = `0000000000001000 D per_cpu
ffffffff81000000 T _text
ffffffff81000000 t last_alias
ffffffff81000abc W weak
ffffffff81000b00 t $x
ffffffff81000c00 r constant
ffffffff81001010 B final
ffffffffc0000100 t second	[mod]
ffffffffc0000000 t first	[mod]
`

func TestSpellings(t *testing.T) {
	for name, text := range map[string]string{
		"plain":            sample,
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(sample, "\n", "\r"),
		"blank lines":      strings.ReplaceAll(sample, "\n", "\n \n"),
		"upper case":       strings.NewReplacer("ffffffff", "FFFFFFFF", "abc", "ABC").Replace(sample),
		"spaces":           strings.NewReplacer(" ", "  ", "\t", "   ").Replace(sample),
		"byte-order mark":  "\ufeff" + sample,
		"no final newline": strings.TrimSpace(sample),
	} {
		table, err := Parse(strings.NewReader(text))
		if err != nil || table.Skipped != 0 {
			t.Fatalf("%s: %+v, %v", name, table, err)
		}
		for addr, want := range map[uint64]string{
			0x1000: "", 0xffffffff81000000: "last_alias", 0xffffffff81000abc: "weak", 0xffffffff81000c00: "weak",
			0xffffffff81002fff: "final", 0xffffffff81003000: "", 0xffffffffc0000000: "",
		} {
			if got := table.Core.Lookup(addr); got != want {
				t.Errorf("%s: %#x is in %q, want %q", name, addr, got, want)
			}
		}
		if m := table.Modules["mod"]; m.Lookup(0xffffffffc00000ff) != "first" || m.LastText != 0xffffffffc0000100 {
			t.Errorf("%s: the module is %+v", name, m)
		}
	}
}

func TestBadInput(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "no symbols",
		"kvm 1372160 1 - Live 0xc035a000\n": "no symbols",
		strings.Repeat("x", 1<<17):          "not text",
		"00000000 T a\n00000000 t b [m]\n":  "kptr_restrict",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: error = %v, want %q", text, err, want)
		}
	}
	if table, err := Parse(strings.NewReader(sample + "$ exit\n")); err != nil || table.Skipped != 1 || table.FirstSkipped != 10 {
		t.Errorf("a stray line: %+v, %v", table, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Parse(strings.NewReader(text))
		if err != nil || table.Core.FirstText == 0 {
			return
		}
		if name := table.Core.Lookup(table.Core.FirstText); name == "" || !strings.Contains(text, name) {
			t.Errorf("the first function is called %q", name)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	var text strings.Builder
	for i := range uint64(160_000) {
		fmt.Fprintf(&text, "%x t some_kernel_function_%d\n", 0xffffffff81000000+i*64, i)
	}
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(strings.NewReader(text.String())); err != nil {
			b.Fatal(err)
		}
	}
}
