package inject

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

const demoDir = "/opt/demo/"

// withBuildIDs returns the state after the stage's last record, and what it said.
func withBuildIDs(t testing.TB, o BuildIDs, src flow.Source) (*machine.Model, string, error) {
	t.Helper()
	store, err := symbol.NewStore(symbol.Config{Symfs: testenv.Root("testdata", "rootfs"), BuildIDDir: testenv.Root("testdata", "no cache")})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	report := &synth.Report{}
	if src, err = o.Stage(src, &Env{Store: store, Report: report}); err != nil {
		return nil, "", err
	}
	model, _ := machine.New(src.Session()) // the stage has made one too
	err = flow.Each(src, func(records []perfdata.Timed) error {
		for _, r := range records {
			if err := model.Apply(r); err != nil {
				return err
			}
		}
		return nil
	})
	return model, fmt.Sprint(report), err
}

func TestWhatCountsAsAHit(t *testing.T) {
	attr := synth.Attr
	attr.SampleType |= perfdata.SampleBranchStack | perfdata.SampleRegsUser | perfdata.SampleStackUser
	words := perfdata.NewWords
	for want, s := range map[string]perfdata.Sample{
		"":               {IP: 0x9000},
		"mixer":          {IP: 0x1000, Callchain: words(perfdata.ContextUserDeferred, 0x2000)},
		"cruncher mixer": {IP: 0x1000, Callchain: words(perfdata.ContextUser, 0x1000, 0x2000)},
		"libalpha.so":    {Branches: words(0x9000, 0x3000, 0x1000)},
		"libbeta.so":     {RegsUser: perfdata.Regs{ABI: 2}, Stack: words(7, 0x4010, 0x1000), StackUsed: 16},
	} {
		r := synth.New(attr)
		for i, name := range []string{"bin/mixer", "bin/cruncher", "lib/libalpha.so", "lib/libbeta.so"} {
			r.Mmap(0, 1, uint64(i+1)<<12, 0x1000, demoDir+name)
		}
		r.Marker(perfdata.TypeFinishedInit)
		s.Stamp = perfdata.Stamp{PID: 1, TID: 1, Time: 10}
		r.AddSample(0, perfdata.ModeUser, &s)
		model, _, err := withBuildIDs(t, BuildIDs{}, r)
		var got []string
		for _, b := range model.BuildIDs {
			got = append(got, filepath.Base(b.Path))
		}
		if slices.Sort(got); err != nil || strings.Join(got, " ") != want {
			t.Errorf("listed %q, %v; want %q", got, err, want)
		}
	}
}

func TestStatedIDs(t *testing.T) {
	const other = "1234567812345678"
	r := synth.New()
	r.Sideband(perfdata.Stamp{}, (&perfdata.Mmap{Mode: perfdata.ModeUser, V2: true, PID: 1, TID: 1, Start: 0x1000, Len: 1, Path: demoDir + "bin/mixer", BuildID: other}).Record())
	r.Mmap(0, 1, 0x2000, 1, "/absent")
	r.Mmap(0, 1, 0x3000, 1, "/unhit")
	r.Marker(perfdata.TypeFinishedInit)
	r.Sample(10, 1, 0x1000, 0x2000)
	model, said, err := withBuildIDs(t, BuildIDs{Known: map[string]string{"/absent": other, "/unhit": other}}, r)
	want := []perfdata.BuildID{{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: other, Path: "/absent"}}
	if err != nil || !slices.Equal(model.BuildIDs, want) || !strings.Contains(said, "mixer is not the one that was recorded") {
		t.Errorf("listed %v, %v, and said %s", model.BuildIDs, err, said)
	}
}

// The table would give a path's id to every file that was ever there.
func TestOnePathForTwoFiles(t *testing.T) {
	const path, other = demoDir + "bin/mixer", "1234567812345678"
	actual, _ := buildid.ReadFile(testenv.Root("testdata", "rootfs", path))
	r := synth.New()
	r.Sideband(perfdata.Stamp{}, (&perfdata.Mmap{Mode: perfdata.ModeUser, V2: true, PID: 1, TID: 1, Start: 0x1000, Len: 1, Path: path, BuildID: other}).Record())
	r.Marker(perfdata.TypeFinishedInit)
	r.Mmap(5, 2, 0x1000, 1, path)
	r.Sample(10, 2, 0x1000)
	model, _, err := withBuildIDs(t, BuildIDs{}, r)
	idIn := func(pid int32) string { return model.BuildID(model.Host.Process(pid).Space.Find(0x1000).File) }
	if err != nil || idIn(1) != other || idIn(2) != actual || len(model.BuildIDs) > 0 {
		t.Errorf("the files are %s and %s, with the table %v; %v", idIn(1), idIn(2), model.BuildIDs, err)
	}
}

func TestKnownBuildIDsAsPeopleWriteThem(t *testing.T) {
	want := map[string]string{"/a b,c": "abcdef12", "[kernel.kallsyms]": "00112233"}
	for _, text := range []string{
		"abcdef12 /a b,c,00112233 [kernel.kallsyms]",
		"\ufeffABCDEF12\t/a b,c \r\n\r\n# note\r\n   /no/id\r\n0x00112233  [kernel.kallsyms],\r\n",
	} {
		file := filepath.Join(t.TempDir(), "ids")
		got := map[string]string{}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := ReadKnownBuildIDs("file://"+file, got); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"abcdef12", "abcdef123 /a", "xyz /a", "abcdef12 a", "abcdef12 /a,abcdef13 /a", "/a abcdef12", "abcdef12 /a,abc /b"} {
		if err := ReadKnownBuildIDs(text, map[string]string{}); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func FuzzKnownBuildIDs(f *testing.F) {
	f.Add("abcdef12 /a b,c,00112233 [vdso]\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		known := map[string]string{}
		_ = parseKnownBuildIDs(text, known) // what came before an error must be sound too
		for path, id := range known {
			if got := (&perfdata.BuildID{ID: id, Path: path}).Record().BuildID(); !buildid.Match(got.ID, id) {
				t.Errorf("%q comes back as %q", id, got.ID)
			}
		}
	})
}

func FuzzBuildIDs(f *testing.F) {
	for seed := range uint64(4) {
		f.Add(synth.Random(synth.Seeded(seed), 10).Pipe(writer.Options{}), seed%2 == 0)
	}
	f.Fuzz(func(t *testing.T, data []byte, all bool) {
		reading, err := synth.Reopenable("input", data).Open(false)
		if err != nil {
			return
		}
		defer reading.Close()
		_, _, _ = withBuildIDs(t, BuildIDs{All: all, Mmap2: !all, Known: map[string]string{"/bin/synth": "abcdef12"}}, reading) // an error is a fair answer
	})
}
