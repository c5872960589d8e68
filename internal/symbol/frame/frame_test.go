package frame

import "testing"

var names = map[string]string{
	"main":                           "main",
	"malloc@@GLIBC_2.2.5":            "malloc@@GLIBC_2.2.5",
	"compute.isra.0":                 "compute.isra.0",
	"_Zbroken":                       "_Zbroken",
	"_ZN1a1bIiEEvT_":                 "a::b<int>",
	"_ZN1a1bEv.cold":                 "a::b",
	"_ZNSo3putEc@@GLIBCXX_3.4":       "std::ostream::put",
	"_ZN1a4__b_17h0123456789abcdefE": "a::__b_",
	"_ZN10_$LT$T$GT$1b17h0123456789abcdefE.llvm.1": "<T>::b",
	"_RNvCs1234_7mycrate3foo":                      "mycrate::foo",
}

func TestDemangle(t *testing.T) {
	for name, want := range names {
		if got := Demangle(name); got != want {
			t.Errorf("Demangle(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzDemangle(f *testing.F) {
	for name := range names {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got := Demangle(name); got != name && (got == "" || len(got) > 1<<maxDemangledLog2) {
			t.Errorf("the result has %d bytes", len(got))
		}
	})
}
