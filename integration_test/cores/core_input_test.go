package cores_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

// wantBareAddresses checks that a program has frames, and that none has a name.
func wantBareAddresses(t *testing.T, r tb.Result, program string, warning ...string) {
	t.Helper()
	frames := tb.Parse(t, r.OK(t)).Processes[0].Threads[0].Frames
	own := slices.DeleteFunc(slices.Clone(frames), func(f stack.Frame) bool { return f.Module != program })
	if len(own) == 0 || slices.ContainsFunc(own, func(f stack.Frame) bool { return f.Function != "" || f.File != "" }) {
		t.Fatalf("want only addresses in %s, got %+v", program, frames)
	}
	tb.WantText(t, r.Stderr, warning...)
}

func TestCoreUsesOnlyTheProgramThatRan(t *testing.T) {
	for _, kind := range fixtures.Combinations([]string{"kernel", "gcore"}, []string{"-Wl,--build-id", "-Wl,--build-id=none"}) {
		t.Run(strings.Join(kind, " "), func(t *testing.T) {
			t.Parallel()
			right, wrong := tb.Compile(t, "gcc", "chain.c", "-O2", "-g", kind[1]), tb.Compile(t, "gcc", "chain.c", "-O0", "-g", kind[1])
			path := fixtures.PlaceProgram(t, right, filepath.Join(tb.TempDir(t), "chain"))
			core := tb.CoreWriters[kind[0]](t, tb.StartDumpable(t, path))
			read := func(args ...string) tb.Result {
				return tb.Run(t, append([]string{"core", "-f", "json", core}, args...)...)
			}

			tb.Check(t, os.Remove(path))
			wantBareAddresses(t, read(), path, path+": cannot open it")
			wantBareAddresses(t, read(wrong), path, "cannot use "+wrong+": it is not the "+path+" that left this core")
			wantBareAddresses(t, read(path+".typo"), path, "cannot use "+path+".typo: no such file")
			wantBareAddresses(t, read(tb.Fixture("chain.c")), path, "not an ELF file")
			fixtures.WantChainWithLines(t, tb.Parse(t, read(right).OK(t)).Processes[0])

			// Opening this would block.
			tb.Check(t, syscall.Mkfifo(path, 0o666))
			wantBareAddresses(t, read(), path, path+": cannot open it")

			fixtures.PlaceProgram(t, wrong, path)
			wantBareAddresses(t, read(), path, "is not the one that was loaded")
			sysroot := tb.TempDir(t)
			fixtures.PlaceProgram(t, right, filepath.Join(sysroot, path))
			fixtures.WantChainWithLines(t, tb.Parse(t, read("--sysroot", sysroot).OK(t)).Processes[0])
		})
	}
}

func TestCoreOfAReplacedProgramUsesItOnceItIsBack(t *testing.T) {
	t.Parallel()
	built := tb.Compile(t, "gcc", "chain.c", "-O2", "-g")
	path := fixtures.PlaceProgram(t, built, filepath.Join(tb.TempDir(t), "chain"))
	target := tb.StartDumpable(t, path)
	tb.Check(t, os.Remove(path))
	core := tb.KernelCore(t, target)
	fixtures.PlaceProgram(t, built, path)
	fixtures.WantChainWithLines(t, tb.Dump(t, "core", core))
}

func coreSegments(t *testing.T, path string) []*elf.Prog {
	t.Helper()
	f, err := elf.Open(path)
	tb.Check(t, err)
	defer f.Close()
	return f.Progs
}

func TestCoreCutShortGivesWhatItHolds(t *testing.T) {
	t.Parallel()
	core := tb.KernelCore(t, tb.StartDumpable(t, tb.Compile(t, "gcc", "fatal.c", "-O2", "-g", "-m64"), "fault"))
	whole, segments := tb.Dump(t, "core", "--no-lines", core), coreSegments(t, core)
	cut := func(size uint64) tb.Result {
		tb.Check(t, os.Truncate(core, int64(size)))
		return tb.Run(t, "core", "--no-lines", "-f", "json", core)
	}
	// The main thread's stack is the highest writable segment.
	var mainStack *elf.Prog
	for _, s := range segments {
		if s.Flags&elf.PF_W != 0 && (mainStack == nil || s.Vaddr > mainStack.Vaddr) {
			mainStack = s
		}
	}
	p := tb.Parse(t, cut(mainStack.Off).OK(t)).Processes[0]
	tb.WantText(t, strings.Join(p.Notes, "\n"), "the core is cut short")
	for _, want := range whole.Threads {
		got := threadByID(t, p, want.TID)
		if got.Frames[0].PC != want.Frames[0].PC || want.TID == p.PID && got.End != stack.Unreadable {
			t.Errorf("got %+v; the whole core has %+v", got, want)
		}
		// A kernel that writes the smallest segments first has lost these too.
		inOrder := slices.IsSortedFunc(segments, func(a, b *elf.Prog) int { return int(a.Vaddr>>12) - int(b.Vaddr>>12) })
		if want.TID != p.PID && inOrder {
			tb.WantWhole(t, got, tb.Functions(want.Frames)...)
		}
	}

	notes := segments[0]
	p = tb.Parse(t, cut(notes.Off+notes.Filesz/2).OK(t)).Processes[0]
	tb.WantText(t, strings.Join(p.Notes, "\n"), "the core is cut short", "threads may be missing")
	if len(p.Threads) >= len(whole.Threads) || p.Signal == nil || p.Threads[0].Frames[0].PC != whole.Threads[0].Frames[0].PC {
		t.Errorf("want the signal and some of the threads, got %+v", p)
	}
	// Folded stacks have no place for the note.
	tb.WantText(t, tb.Run(t, "core", "-f", "folded", core).Stderr, "the core is cut short")

	fixtures.WantRefusal(t, cut(notes.Off+40), 1, "cut short, at ", "holds no thread's registers")
	fixtures.WantRefusal(t, cut(100), 1, "cut short within its headers")
}

func TestCoreCommandRefusesOtherFilesAsWhatTheyAre(t *testing.T) {
	t.Parallel()
	dir := tb.TempDir(t)
	write := func(name, contents string) string {
		tb.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o644))
		return filepath.Join(dir, name)
	}
	program, fifo := tb.Compile(t, "gcc", "chain.c", "-O2", "-g"), filepath.Join(dir, "fifo")
	tb.Check(t, syscall.Mkfifo(fifo, 0o666))
	for path, want := range map[string]string{
		program:                         "an executable or a shared library, not a core file; the core comes first",
		tb.Fixture("chain.c"):           "it is text",
		dir:                             "it is a directory",
		fifo:                            "it is a pipe",
		os.DevNull:                      "it is a device",
		filepath.Join(dir, "absent"):    "no such file",
		write("empty", ""):              "it is empty",
		write("dump", `{"version": 1}`): "gostack report",
		write("gz", tb.Output(t, "gzip", "-c", program)): "unpacked with gzip, it is an executable",
		write("torn", "\x28\xb5\x2f\xfd\x04"):            "its zstd stream is cut short",
	} {
		fixtures.WantRefusal(t, tb.Run(t, "core", path), 1, "cannot read "+path+": ", want)
	}
	fixtures.WantRefusal(t, tb.Run(t, "core"), 2, "which core file?")
	fixtures.WantRefusal(t, tb.Run(t, "core", "a", "b", "c"), 2, "at most one executable")
	fixtures.WantRefusal(t, tb.Run(t, "core", "a", "--stop", "all"), 2, "--stop does not apply")

	homeless := exec.Command(tb.Gostack(t), "core", filepath.Join(dir, "gz"))
	homeless.Env = append(os.Environ(), "TMPDIR="+filepath.Join(dir, "absent"))
	fixtures.WantRefusal(t, tb.Finish(t, homeless), 1, "cannot keep a temporary copy", "set TMPDIR")
}

func TestCoreFromAStalledPipeEndsAtTheDeadline(t *testing.T) {
	t.Parallel()
	silent, open, err := os.Pipe()
	tb.Check(t, err)
	defer silent.Close()
	defer open.Close()
	cmd := exec.Command(tb.Gostack(t), "core", "--deadline", "100ms", "-")
	cmd.Stdin = silent
	fixtures.WantRefusal(t, tb.Finish(t, cmd), 1, "cannot read standard input", "raise --deadline")
}

func TestCoreShowsNoNameThatItsFirstPageCutsOff(t *testing.T) {
	t.Parallel()
	library := fixtures.PlaceProgram(t, tb.Compile(t, "gcc", "exports.c", "-shared", "-fPIC"), filepath.Join(tb.TempDir(t), "exports.so"))
	core := tb.KernelCore(t, tb.StartDumpable(t, tb.Tool(t, "env"), "LD_PRELOAD="+library, "true"))
	tb.Check(t, os.Remove(library))
	wantBareAddresses(t, tb.Run(t, "core", "--no-lines", "-f", "json", core), library, "cannot open it")
}
