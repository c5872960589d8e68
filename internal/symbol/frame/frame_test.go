package frame

import "testing"

var names = map[string]string{
	"main":                "main",
	"malloc@@GLIBC_2.2.5": "malloc@@GLIBC_2.2.5",
	"compute.isra.0":      "compute.isra.0",
	"Ljava/lang/String;indexOf(Ljava/lang/String;I)I": "java.lang.String.indexOf",
	"LazyCompile:f a;b(c)d":                           "LazyCompile:f a;b(c)d",
	"_Zbroken":                                        "_Zbroken",
	"_ZN1a1bIiEEvT_":                                  "a::b<int>",
	"_ZN1aI1bI1cIiEJEEE1fEv":                          "a<b<c<int>> >::f",
	"_ZN1a1bEv.cold":                                  "a::b",
	"_ZNSo3putEc@@GLIBCXX_3.4":                        "std::ostream::put",
	"_ZN1a4__b_17h0123456789abcdefE":                  "a::__b_",
	"_ZN10_$LT$T$GT$1b17h0123456789abcdefE.llvm.1":    "<T>::b",
	"_RNvCs1234_7mycrate3foo":                         "mycrate::foo",
	"_RNCNCNCNvC1a1f00s_0B7_":                         "a::f::{closure#0}::{closure#0}::{closure#1}",
	"_RINvC1a1fThEQShAaj3_Kb1_Klnf_E":                 "a::f::<(u8,), &mut [u8], [i8; 3], true, -15>",
	"_RINvC1a1fFG_UKCRL0_hEmE":                        `a::f::<for<'a> unsafe extern "C" fn(&'a u8) -> u32>`,
	"_RINvC1a1fDINtB2_1ThEp1OuNtB2_1SEL_E":            "a::f::<dyn a::T<u8, O = ()> + a::S>",
	"_RNvC1au8gdel_5qa":                               "a::gödel",
}

func TestDemangle(t *testing.T) {
	for name, want := range names {
		if got := Demangle(name); got != want {
			t.Errorf("Demangle(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestRustReferenceToItself(t *testing.T) {
	if plain, ok := demangleRust("_RNvB_1a"); ok {
		t.Errorf("got %q", plain)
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
