package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// callers has the one caller of each function of calls.c.
var callers = map[string]string{
	"leaf": "saves_registers", "saves_registers": "variable_frame", "variable_frame": "never_returns",
	"calls_library": "never_returns", "compare": "sorts", "sorts": "never_returns", "reads_clock": "never_returns",
	"in_handler": "handler", "handler": "raises", "raises": "never_returns",
	"never_returns": "ends_in_call", "ends_in_call": "main", "main": "_start", "_start": "",
}

// wholeStack reports whether a stack of calls.c has every function from its leaf up to _start.
func wholeStack(stack []string) bool {
	own := slices.DeleteFunc(slices.Clone(stack), func(name string) bool { _, ok := callers[name]; return !ok })
	for i, name := range own {
		if callers[name] != append(own, "")[i+1] {
			return false
		}
	}
	// A library's function returns into the one that called it.
	return len(own) > 0 && (own[0] == stack[0] || slices.Contains([]string{"calls_library", "sorts", "reads_clock", "raises"}, own[0]))
}

func compileCalls(t testing.TB, compiler string) string {
	t.Helper()
	program, words := filepath.Join(t.TempDir(), "calls"), strings.Fields(compiler)
	testenv.Run(t, words[0], append([]string{"-O2", "-fno-builtin", "-o", program, "testdata/stacks/calls.c"}, words[1:]...)...)
	return program
}

// selfSampled runs calls.c one instruction at a time, so that a sample can fall
// anywhere, and returns the recording that the kernel would have made.
func selfSampled(t testing.TB, arch, program string, env ...string) *synth.Recording {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, "qemu-"+arch), program)
	cmd.Env = append([]string{"QEMU_SINGLESTEP=1", "QEMU_ONE_INSN_PER_TB=1"}, env...)
	attr, regs := synth.Attr, 20
	attr.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
	attr.SampleRegsUser, attr.SampleStackUser = 0xff0fff, 16<<10
	if arch == "aarch64" {
		cmd.Env = append(cmd.Env, "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu", "QEMU_CPU=max,pauth-impdef=on")
		attr.SampleRegsUser, regs = 1<<33-1, 33
	}
	maps, samples, _ := bytes.Cut([]byte(testenv.Output(t, cmd)), []byte{0})
	r := synth.New(attr)
	r.Header.SetText(perfdata.FeatureArch, arch)
	for line := range strings.Lines(string(maps)) {
		m, fields := perfdata.Mmap{Mode: perfdata.ModeUser, PID: 1, TID: 1, Path: "//anon"}, strings.Fields(line)
		_, err := fmt.Sscanf(fields[0]+" "+fields[2], "%x-%x %x", &m.Start, &m.Len, &m.Pgoff)
		must(t, err)
		if m.Len -= m.Start; len(fields) > 5 {
			m.Path = fields[5]
		}
		r.Sideband(perfdata.Stamp{}, m.Record())
	}
	for s := range slices.Chunk(samples, 34*8+int(attr.SampleStackUser)) {
		words := perfdata.Words(s)
		r.AddSample(0, perfdata.ModeUser, &perfdata.Sample{
			Stamp: perfdata.Stamp{PID: 1, TID: 1, Time: uint64(len(r.Records))}, IP: words.At(map[int]int{20: 8, 33: 32}[regs]),
			RegsUser: perfdata.Regs{ABI: 2, Values: words[:8*regs]}, Stack: s[34*8:], StackUsed: words.At(33),
		})
	}
	return r
}

// convertWithStats returns the rows and the JSON of --stats.
func convertWithStats[Stats any](t testing.TB, args ...string) (rows []row, stats Stats) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stats")
	rows = convert(t, append(args, "--stats", path)...)
	must(t, json.Unmarshal(load(t, path), &stats))
	return rows, stats
}

type unwindStats struct {
	Unwound  map[string]int `json:"unwound_stacks"`
	Warnings []string
}

func TestUnwindsCompilerOutput(t *testing.T) {
	const (
		noTables = " -fno-asynchronous-unwind-tables -fno-unwind-tables"
		pointers = noTables + " -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
	)
	for _, c := range []struct {
		name, arch, compiler string
		percent              int // of whole stacks
		env                  []string
	}{
		{"gcc", "x86_64", "gcc", 99, nil},
		{"clang", "x86_64", "clang", 99, nil},
		{"debug_frame", "x86_64", "gcc -g" + noTables, 99, nil},
		{"bare stubs and restorer", "x86_64", "gcc -DBARE_RESTORER -Wl,--no-ld-generated-unwind-info,-z,lazy", 99, nil},
		{"lazy binding", "x86_64", "gcc -Wl,--no-ld-generated-unwind-info,-z,lazy", 99, []string{"QEMU_SET_ENV=LD_BIND_NOT=1"}},
		// Before and after a function has its frame, the pointer skips its caller.
		{"frame pointers", "x86_64", "gcc -O0" + pointers, 60, nil},
		{"gcc", "aarch64", "aarch64-linux-gnu-gcc", 99, nil},
		{"no frame pointers", "aarch64", "aarch64-linux-gnu-gcc -fomit-frame-pointer", 99, nil},
		{"signed returns", "aarch64", "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret+leaf", 99, nil},
		{"debug_frame", "aarch64", "aarch64-linux-gnu-gcc -g" + noTables, 99, nil},
		{"lazy binding", "aarch64", "aarch64-linux-gnu-gcc -Wl,-z,lazy", 99, []string{"QEMU_SET_ENV=LD_BIND_NOT=1"}},
		{"frame pointers", "aarch64", "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret" + pointers, 60, nil},
		// Before LLVM 15 its rules are not exact in prologues and epilogues.
		{"clang", "aarch64", "clang --target=aarch64-linux-gnu -mbranch-protection=pac-ret+b-key", 85, nil},
	} {
		t.Run(c.arch+" "+c.name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat("/lib/x86_64-linux-gnu"); err != nil && c.arch == "x86_64" {
				testenv.Missing(t, "this machine's compilers are not for x86-64")
			}
			path := save(t, selfSampled(t, c.arch, compileCalls(t, c.compiler), c.env...).File(writer.Options{}))
			rows, stats := convertWithStats[unwindStats](t, "--no-inline", "--symfs", "/", path)
			whole, seen, inStub, broken := 0, map[string]bool{}, false, ""
			for _, r := range rows {
				if !wholeStack(r.Stack) {
					broken = fmt.Sprintf("%#x: %q", r.IP, r.Stack)
					continue
				}
				whole++
				for _, name := range r.Stack {
					seen[name], inStub = true, inStub || strings.HasSuffix(name, "@plt")
				}
			}
			t.Logf("%d of %d stacks are whole", whole, len(rows))
			if len(rows) != 300 || whole*100 < len(rows)*c.percent || stats.Unwound["complete"]*100 < len(rows)*c.percent {
				t.Errorf("too many are like %s; the summary has %+v", broken, stats)
			}
			if !seen["in_handler"] || !seen["saves_registers"] || c.env == nil && !inStub {
				t.Errorf("whole stacks have only %v", seen)
			}
		})
	}
}

// requireFramesOfPerf checks that 99% of the stacks have, in order, each frame that perf names.
func requireFramesOfPerf(t testing.TB, what string, stacks [][]string, samples []scriptSample) {
	t.Helper()
	if len(stacks) != len(samples) || len(stacks) == 0 {
		t.Fatalf("%s: %d samples, and perf has %d", what, len(stacks), len(samples))
	}
	var stacksAgree agreement
	for i, sample := range samples {
		rest, verdict := stacks[i], "all"
		for _, f := range sample.frames {
			if at := slices.Index(rest, f.symbol); at >= 0 {
				rest = rest[at+1:]
			} else if f.symbol != "[unknown]" && !strings.HasSuffix(f.symbol, "@plt") {
				verdict = fmt.Sprintf("%q without %s", stacks[i], f.symbol)
			}
		}
		stacksAgree.add(verdict, "all")
	}
	stacksAgree.require(t, what)
}

func stacksOf(rows []row) (stacks [][]string) {
	for _, r := range rows {
		stacks = append(stacks, r.Stack)
	}
	return stacks
}

// checkUnwinding compares perfconv and perfinject --unwind with perf's own unwinder.
func checkUnwinding(t *testing.T, perf, path string, flags ...string) []row {
	t.Helper()
	bare := append([]string{"--no-inline"}, flags...)
	// Other tests may have put debug files in the cache, which perf does not see under --symfs.
	flags = append([]string{"--buildid-dir", t.TempDir()}, flags...)
	want, rows := script(t, perf, path, bare...), inScriptOrder(t, convert(t, append(flags, "--no-inline", path)...))
	requireFramesOfPerf(t, "perfconv", stacksOf(rows), want)

	inlined := printed(stacksOf(convert(t, append(flags, path)...)))
	args := append([]string{"--unwind", path}, flags...)
	for form, small := range map[string]string{"file": produce(t, "perfinject", args...), "pipe": save(t, run(t, "perfinject", args...).stdout)} {
		var stacks [][]string
		for _, sample := range script(t, perf, small, bare...) {
			stacks = append(stacks, nil)
			for _, f := range sample.frames {
				stacks[len(stacks)-1] = append(stacks[len(stacks)-1], f.symbol)
			}
		}
		requireFramesOfPerf(t, "perf on the unwound "+form, stacks, want)
		sameLines(t, "perfconv on the unwound "+form, printed(stacksOf(convert(t, append(flags, small)...))), inlined)
		if size := len(load(t, small)); size > 32<<10+400*len(rows) {
			t.Errorf("the unwound %s has %d bytes for %d samples", form, size, len(rows))
		}
	}
	return rows
}

func TestUnwindsTheCorpusAsPerfDoes(t *testing.T) {
	for _, name := range []string{"dwarf-6.12.data", "dwarf-z-6.1.data"} {
		r := corpusRecording(t, name)
		checkUnwinding(t, r.perf, r.path, r.symbolFlags()...)
	}
}

func TestCutStacksAreCounted(t *testing.T) {
	r := selfSampled(t, "aarch64", compileCalls(t, "aarch64-linux-gnu-gcc"))
	decoder, err := r.Header.Decoder()
	must(t, err)
	for i, record := range r.Records {
		var s perfdata.Sample
		if record.Record.Type() == perfdata.TypeSample && decoder.Sample(record.Record, &s) == 0 {
			s.StackUsed = 16
			r.Records[i].Record, err = r.Header.Events[0].Attr.AppendSample(nil, record.Record.Misc(), &s)
			must(t, err)
		}
	}
	path := save(t, r.File(writer.Options{}))
	if _, stats := convertWithStats[unwindStats](t, "--symfs", "/", path); stats.Unwound["cut_by_stack_size"] != 300 {
		t.Errorf("the summary has %+v", stats)
	}
	if said := run(t, "perfinject", "--unwind", "--symfs", t.TempDir(), path).stderr; !strings.Contains(said, "cut short") || !strings.Contains(said, "did not find") {
		t.Errorf("without the binaries it says only:\n%s", said)
	}
	r.Header.SetText(perfdata.FeatureArch, "riscv64")
	path = save(t, r.File(writer.Options{}))
	if _, stats := convertWithStats[unwindStats](t, "--symfs", "/", path); stats.Unwound["unsupported"] != 300 || len(stats.Warnings) == 0 {
		t.Errorf("for another architecture the summary has %+v", stats)
	}
	if result := try(t, nil, "perfinject", "--unwind", path); result.status != 1 {
		t.Errorf("--unwind dropped stacks that it cannot unwind: status %d\n%s", result.status, result.stderr)
	}
}

// perf record -g asks for the link register on arm64, since a leaf has no frame record.
func TestArm64LeafKeepsItsCaller(t *testing.T) {
	sampled := selfSampled(t, "aarch64", compileCalls(t, "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret"))
	decoder, err := sampled.Header.Decoder()
	must(t, err)
	attr := synth.Attr
	attr.SampleType, attr.SampleRegsUser = attr.SampleType|perfdata.SampleRegsUser, 1<<30
	r := synth.New(attr)
	r.Header.SetText(perfdata.FeatureArch, "aarch64")
	for _, record := range sampled.Records {
		var s perfdata.Sample
		if record.Record.Type() != perfdata.TypeSample || decoder.Sample(record.Record, &s) < 0 {
			r.Add(record.Time, record.Record)
			continue
		}
		regs, chain := s.RegsUser.Values, []uint64{perfdata.ContextUser, s.IP}
		for fp, sp := regs.At(29), regs.At(31); fp >= sp && fp-sp+16 <= s.StackUsed; {
			frame := perfdata.Words(s.Stack[fp-sp:])
			fp, chain = frame.At(0), append(chain, frame.At(1)&(1<<48-1))
		}
		s.Callchain, s.RegsUser.Values = perfdata.NewWords(chain...), regs[30*8:31*8]
		r.AddSample(0, perfdata.ModeUser, &s)
	}
	leaves := 0
	for _, row := range convert(t, "--no-inline", "--symfs", "/", save(t, r.File(writer.Options{}))) {
		if row.Symbol == "leaf" || row.Symbol == "labs@plt" || row.Symbol == "variable_frame" {
			if leaves++; !wholeStack(row.Stack) {
				t.Errorf("%#x: %q", row.IP, row.Stack)
			}
		}
	}
	if leaves == 0 {
		t.Error("no sample fell in a leaf")
	}
}

// mapNamed maps anonymous memory for process 7, and returns a root whose perf map
// names the 16 bytes at 0x1010 a, those at 0x1020 b, and so on.
func mapNamed(t testing.TB, r *synth.Recording) string {
	r.Mmap(0, 7, 0x1000, 0x1000, "//anon")
	root := t.TempDir()
	must(t, os.WriteFile(filepath.Join(root, "perf-7.map"), []byte("1010 10 a\n1020 10 b\n1030 10 c\n1040 10 d\n"), 0o600))
	return root
}

func TestBranchAndDeferredStacksAreOrdinary(t *testing.T) {
	const kernelIP = 0xffffffff81000000
	lbr, deferring := synth.Attr, synth.Attr
	lbr.SampleType, lbr.BranchSampleType = lbr.SampleType|perfdata.SampleBranchStack, perfdata.BranchCallStack|perfdata.BranchHWIndex
	deferring.Flags |= perfdata.FlagDeferCallchain | perfdata.FlagDeferOutput
	r := synth.New(lbr, deferring)
	root := mapNamed(t, r)
	stamp := func(time uint64) perfdata.Stamp { return perfdata.Stamp{PID: 7, TID: 7, Time: time} }
	// Each call is its function's first instruction. The frame pointers led astray.
	calls := perfdata.NewWords(0x1020, 0x1010, 0, 0x1030, 0x1020, 0, 0, 0, 0)
	r.AddSample(0, perfdata.ModeUser, &perfdata.Sample{Stamp: stamp(1), IP: 0x1014, Branches: calls, Callchain: perfdata.NewWords(perfdata.ContextUser, 0x1014, 0x1044)})
	r.AddSample(0, perfdata.ModeKernel, &perfdata.Sample{Stamp: stamp(2), IP: kernelIP, Branches: calls, Callchain: perfdata.NewWords(perfdata.ContextKernel, kernelIP)})
	r.AddSample(1, perfdata.ModeKernel, &perfdata.Sample{Stamp: stamp(3), IP: kernelIP, Callchain: perfdata.NewWords(perfdata.ContextKernel, kernelIP, perfdata.ContextUserDeferred, 99)})
	r.Sideband(stamp(4), perfdata.NewRecord(perfdata.TypeCallchainDeferred, 0, perfdata.NewWords(99, 2, 0x1010, 0x1050)))
	path, want := save(t, r.File(writer.Options{})), []string{"[a b c]", "[[kernel.kallsyms] a b c]", "[[kernel.kallsyms] a d]"}
	sameLines(t, "stacks", printed(stacksOf(convert(t, "--symfs", root, path))), want)
	sameLines(t, "after --unwind", printed(stacksOf(convert(t, "--symfs", root, produce(t, "perfinject", "--unwind", path)))), want)
}

// pprof opens the converter's output before it runs it.
func TestPprofReadsPerfData(t *testing.T) {
	bin := t.TempDir()
	alias := filepath.Join(bin, "perf_to_profile")
	must(t, os.Symlink(filepath.Join(binDir(), "perfconv"), alias))
	recording := bundled("buildid-mmap-6.1.data")
	run(t, "perfinject", "-b", "--symfs", bundled("rootfs"), "--buildid-dir", filepath.Join(bin, "cache"), recording)
	pprof := exec.Command(testenv.Tool(t, "go"), "tool", "pprof", "-top", "-symbolize=none", recording)
	pprof.Env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "PERF_BUILDID_DIR="+filepath.Join(bin, "cache"))
	if top := testenv.Output(t, pprof); !strings.Contains(top, " worker") {
		t.Errorf("pprof names no function of the program:\n%s", top)
	}
	out := save(t, []byte("precious"))
	if said, err := exec.Command(alias, "-i", recording, "-o", out).CombinedOutput(); err == nil || string(load(t, out)) != "precious" {
		t.Errorf("it overwrote a file without -f: %s", said)
	}
	if said, err := exec.Command(alias, "-i", "testdata/stacks/hot.js", "-o", out, "-f", "-j").CombinedOutput(); err == nil || string(load(t, out)) != "precious" {
		t.Errorf("a failure cost the old file: %s", said)
	}
}

func TestKernelSampleLeadsItsUserOnlyChain(t *testing.T) {
	t.Parallel()
	r := synth.New()
	r.Mmap(1, 7, 0x1000, 0x1000, "/absent/program")
	r.AddSample(0, perfdata.ModeKernel, &perfdata.Sample{
		Stamp: perfdata.Stamp{Time: 2, PID: 7, TID: 7}, IP: 0xffffffff81000010, Callchain: perfdata.NewWords(perfdata.ContextUser, 0x1010),
	})
	sameLines(t, "stack", convert(t, save(t, r.File(writer.Options{})))[0].Stack, []string{"[kernel.kallsyms]", "[program]"})
}
