//go:build linux

package host

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/cpulist"
)

const (
	symbolsText = "0000000000000000 A fixed_percpu_data\nffffffff81000000 T _stext\nffffffff81000000 T _text\n" +
		"ffffffff82000000 T _etext\nffffffff83000000 D _edata\nffffffffc0000000 t _text\t[mod]\n"
	modulesText = "kvm 20480 1 kvm_amd, Live 0xffffffffc0002000\nbrd 16384 0 - Live 0xffffffffc0000000 (E)\nhidden 4096 0 - Live 0x0000000000000000\n"
	cpuText     = "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD  EPYC\nstepping\t: 2\n\nmodel name\t: other\n"
)

func TestKernelText(t *testing.T) {
	m, err := parseImage(strings.NewReader(symbolsText), false)
	if err != nil || m.Path != "[kernel.kallsyms]_text" || m.Start != 0xffffffff81000000 || m.Pgoff != m.Start || m.Len != 0x2000000 {
		t.Errorf("%+v, %v", m, err)
	}
	if _, err := parseImage(strings.NewReader("0000000000000000 T _stext\n"), true); !errors.Is(err, ErrHidden) {
		t.Errorf("hidden addresses give %v", err)
	}
	want := []Module{{Name: "brd", Start: 0xffffffffc0000000, Len: 0x2000}, {Name: "kvm", Start: 0xffffffffc0002000, Len: 20480}}
	if got := parseModules(modulesText); !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
	if model, id := parseCPUInfo(strings.NewReader(cpuText)); model != "AMD EPYC" || id != "AuthenticAMD,25,1,2" {
		t.Errorf("%q, %q", model, id)
	}
}

func FuzzKernelText(f *testing.F) {
	for _, seed := range []string{symbolsText, modulesText, cpuText, "0,2-5\n", "CLOCK_TAI"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := parseImage(strings.NewReader(text), false); err == nil && (m.Start == 0 || m.Len == 0) {
			t.Errorf("accepted the image %+v", m)
		}
		modules := parseModules(text)
		for i := 1; i < len(modules); i++ {
			if modules[i-1].Start+modules[i-1].Len > modules[i].Start {
				t.Errorf("modules overlap: %+v", modules)
			}
		}
		if cpus, err := cpulist.Parse(text); err == nil && (len(cpus) == 0 || !slices.IsSorted(cpus)) {
			t.Errorf("accepted the CPUs %v", cpus)
		}
		if c, err := ParseClock(text); err == nil && c.Now() == 0 {
			t.Errorf("accepted the clock %d", c)
		}
		parseCPUInfo(strings.NewReader(text))
	})
}

func TestSpawnLeavesTheMainThreadAlone(t *testing.T) {
	tids := make(chan int)
	for range 200 {
		Spawn(func() { tids <- unix.Gettid() })
		if <-tids == unix.Getpid() {
			t.Fatal("the function ran on the main thread")
		}
	}
}
