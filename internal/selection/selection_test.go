package selection

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func spansOf(text string) ([]span, error) {
	session := &perfdata.Session{}
	session.Set(perfdata.FeatureSampleTime, perfdata.NewWords(1000, 2000))
	ranges, err := parseTimes([]string{text})
	var spans []span
	for _, r := range ranges {
		s, err := r.in(session)
		if err != nil {
			return nil, err
		}
		spans = append(spans, s)
	}
	return spans, err
}

var timeCases = map[string][]span{
	"1.5,2":           {{15e8, 2e9}},
	",0.000000001":    {{0, 1}},
	"3,":              {{3e9, math.MaxUint64}},
	"3":               {{3e9, math.MaxUint64}},
	"1,2 5,6":         {{1e9, 2e9}, {5e9, 6e9}},
	"10%/2":           {{1100, 1199}},
	"0%-10%,90%-100%": {{1000, 1099}, {1900, 2000}},
	"":                nil,
	"2,1":             nil,
	"-1,2":            nil,
	"1.0000000001,":   nil,
	"99999999999999,": nil,
	"10%/11":          nil,
	"10%/0":           nil,
	"NaN%-5%":         nil,
	"50%":             nil,
	"yesterday,today": nil,
	"0%-10%,1.5,2.5":  nil,
}

func TestTimes(t *testing.T) {
	for text, want := range timeCases {
		if got, err := spansOf(text); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestEvents(t *testing.T) {
	names := []string{
		"cycles:ppp", "cpu_core/cycles/u", "cpu-clock/freq=99/GH", "cpu/event=1,umask=2/", "sched:sched_switch", "sched:sched_wakeup",
		"cpu-clock:G", "cpu-clock/freq=99/u:G@200",
	}
	for list, want := range map[string]string{
		"cycles":                         "0 1",
		"cycles:ppp":                     "0",
		"cycles:u":                       "",
		"cpu-clock":                      "2",
		"cpu/event=1,umask=2/,cpu-clock": "2 3",
		"cpu-clock:G":                    "6 7",
		"cpu-clock:G@200":                "7",
		"sched:*":                        "4 5",
		"sched":                          "",
		"*cycles*":                       "0 1",
	} {
		patterns, err := parseEvents([]string{list})
		var got []string
		for i, name := range names {
			if slices.ContainsFunc(patterns, func(p eventPattern) bool { return p.matches(name) }) {
				got = append(got, string(rune('0'+i)))
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s matches %v (%v), want %s", list, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range timeCases {
		f.Add(text)
	}
	f.Add("cpu/a,b/,[x-")
	f.Fuzz(func(t *testing.T, text string) {
		spans, _ := spansOf(text)
		for _, s := range spans {
			if s.first > s.last {
				t.Fatalf("%q gives %v", text, s)
			}
		}
		patterns, _ := parseEvents([]string{text})
		for _, p := range patterns {
			if !p.matches(p.text) {
				t.Fatalf("%q does not match itself", p.text)
			}
		}
		if s, err := Parse(Spec{PIDs: []string{text}, CPUs: []string{text}, Comms: []string{text}}); (s == nil) == (err == nil) {
			t.Fatalf("got %v and %v", s, err)
		}
	})
}
