package symbol

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

func armLibrary(t testing.TB) string {
	return compile(t, "arm-linux-gnueabihf-ld", "-shared", compile(t, "arm-linux-gnueabihf-as", "testdata/arm.s"))
}

func TestPLTAgreesWithObjdump(t *testing.T) {
	t.Parallel()
	label := regexp.MustCompile(`(?m)^([0-9a-f]+) <(\w+@plt)>:$`)
	c := func(compiler string, flags ...string) func(testing.TB) string {
		return func(t testing.TB) string { return cLibraryFrom(t, compiler, flags...) }
	}
	for _, c := range []struct {
		name, objdump string
		find          func(testing.TB) string
	}{
		{"x86-64", "objdump", c("gcc")},
		{"x86-64 IBT", "objdump", c("gcc", "-fcf-protection", "-Wl,-z,ibtplt")},
		{"i386", "objdump", c("gcc", "-m32")},
		{"arm64", "aarch64-linux-gnu-objdump", c("aarch64-linux-gnu-gcc")},
		{"arm64 BTI", "aarch64-linux-gnu-objdump", c("aarch64-linux-gnu-gcc", "-mbranch-protection=standard", "-Wl,-z,pac-plt")},
		{"arm", "arm-linux-gnueabihf-objdump", armLibrary},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := c.find(t)
			b, ref := newStore(t, Config{}).open(file), readReference(file)
			stubs := label.FindAllStringSubmatch(testenv.Run(t, c.objdump, "-d", file), -1)
			if len(stubs) < 2 {
				t.Fatalf("objdump found only %q", stubs)
			}
			for _, stub := range stubs {
				offset := ref.offset(must(strconv.ParseUint(stub[1], 16, 64)))
				if first, later := b.Symbol(offset), b.Symbol(offset+7); first != stub[2] || later != stub[2] {
					t.Errorf("%s is called %q and %q", stub[2], first, later)
				}
			}
			if got := b.Symbol(ref.Section(".plt").Offset); got != "" {
				t.Errorf("the PLT's header is called %q", got)
			}
		})
	}
}

func TestThumb(t *testing.T) {
	file := armLibrary(t)
	b := newStore(t, Config{}).open(file)
	start := offsetOf(file, "in_thumb") - 1
	if before, at := b.Symbol(start-1), b.Symbol(start); before != "in_arm" || at != "in_thumb" {
		t.Errorf("got %q and %q", before, at)
	}
}
