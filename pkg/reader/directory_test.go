package reader_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

func realDirectory(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "a run, naïve 走")
	must(t, os.CopyFS(dir, os.DirFS(testenv.Root("testdata", "threads-z-6.12.data"))))
	return dir
}

func TestStrayFilesAreIgnored(t *testing.T) {
	dir := realDirectory(t)
	want := readPath(t, dir).records
	stray := []byte("not records")
	writeFiles(t, dir, map[string][]byte{"data.0.bak": stray, ".DS_Store": stray, "._data.1": stray, "data.json": stray, "data.01": stray, "data.old": stray})
	must(t, os.Mkdir(filepath.Join(dir, "data.d"), 0o700))
	intact(t, readPath(t, dir), want)
	intact(t, readPath(t, filepath.Join(dir, "data")), want)
}

func TestAMissingStreamIsNamed(t *testing.T) {
	for _, name := range []string{"data.0", "data.3", "data.7"} {
		dir := realDirectory(t)
		must(t, os.Remove(filepath.Join(dir, name)))
		says(t, readPath(t, dir).damage, "1 of its 8 streams are missing", name)
	}
	dir := realDirectory(t)
	header, err := os.ReadFile(filepath.Join(dir, "data"))
	must(t, err)
	says(t, readBytes(t, header).damage, "give the path of the directory")
	says(t, readPath(t, writeFiles(t, t.TempDir(), map[string][]byte{"data": header})).damage, "8 of its 8 streams")
	refused(t, readPath(t, t.TempDir()), "no file named data")
}

func TestSessionJSONTellsWhatIsMissing(t *testing.T) {
	r := simple(4)
	size := len(r.Bare())
	read := func(details string, stream []byte) contents {
		return readPath(t, writeFiles(t, t.TempDir(), map[string][]byte{"data": directoryHeader(r), "data.0": stream, "session.json": []byte(details)}))
	}
	one := fmt.Sprintf(`{"version": 9, "new": 1, "streams": [{"file": "data.0", "bytes": %d}]}`, size)
	says(t, read(`{"streams": [{"file": "data.0"}, {"file": "data.1"}, {"file": "../data.2"}]}`, r.Bare()).damage, "1 of its 2 streams", "data.1")
	says(t, read(one, r.Bare()[:size-len(r.Records[4].Record)]).damage, "data.0", "cut off")
	says(t, read(one, r.Bare()[:size-1]).damage, "data.0", "1 of the")
	says(t, read(`{"complete": false}`, r.Bare()).damage, "killed")
	says(t, read(`{"streams": `, r.Bare()).warnings, "session.json", "cannot be read")
	if c := read(one, r.Bare()); c.damage+c.warnings != "" {
		t.Errorf("a whole directory gives %q", c.damage+c.warnings)
	}
}

func TestKilledDirectories(t *testing.T) {
	r := simple(4)
	header := killed(t, directoryHeader(r))
	c := readPath(t, filepath.Join(writeFiles(t, t.TempDir(), map[string][]byte{"data": header, "data.0": r.Bare()}), "data"))
	says(t, c.damage, "killed")
	sameRecords(t, c.records[1:], r.Records)
	refused(t, readPath(t, writeFiles(t, t.TempDir(), map[string][]byte{"data": header[:len(header)-8], "data.0": nil})), "before it wrote any record")
	// perf record --kcore has no streams to miss.
	says(t, readPath(t, writeFiles(t, t.TempDir(), map[string][]byte{"data": killed(t, r.File(plain))})).damage, "killed")
}

func TestADirectoryOfOneFile(t *testing.T) {
	r := simple(4)
	zero := &synth.Recording{Header: r.Header.Clone(), Records: r.Records}
	zero.Header.Set(perfdata.FeatureDirFormat, perfdata.NewWords(0))
	for _, data := range [][]byte{r.File(plain), zero.File(plain)} {
		dir := writeFiles(t, t.TempDir(), map[string][]byte{"data": data})
		must(t, os.Mkdir(filepath.Join(dir, "kcore_dir"), 0o700))
		recording, err := reader.Open(filepath.Join(dir, "data"))
		if intact(t, drain(t, recording, err, 4<<10), r.Records); recording.Dir != dir {
			t.Errorf("the directory is %q", recording.Dir)
		}
	}
	says(t, readPath(t, writeFiles(t, t.TempDir(), map[string][]byte{"data": r.File(plain), "data.0": r.Bare()})).warnings, "are not read")
}

func TestADamagedHeaderDoesNotHideTheStreams(t *testing.T) {
	r, head := simple(4), synth.New()
	head.Marker(perfdata.TypeFinishedInit)
	unmarked := head.File(plain)
	head.Header.Set(perfdata.FeatureDirFormat, perfdata.NewWords(0))
	for want, header := range map[string][]byte{"DIR_FORMAT": head.File(plain), "are lost": unmarked[:len(unmarked)-1]} {
		c := readPath(t, writeFiles(t, t.TempDir(), map[string][]byte{"data": header, "data.0": r.Bare()}))
		says(t, c.damage, want)
		sameRecords(t, c.records[1:], r.Records)
	}
}
