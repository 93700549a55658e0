package symbols_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// compile builds a program in a directory of its own, where its .dwo files stay.
// Each unit is a fixture followed by its own flags.
func compile(t *testing.T, compiler string, flags []string, units ...string) string {
	t.Helper()
	for _, flag := range flags {
		if linker, found := strings.CutPrefix(flag, "-fuse-ld="); found {
			tb.Tool(t, "ld."+linker)
		}
	}
	dir := tb.TempDir(t)
	// Only gcc-multilib would give 32-bit builds the kernel's headers.
	flags = slices.Concat(flags, []string{"-idirafter", "/usr/include/x86_64-linux-gnu"})
	var objects []string
	for i, unit := range units {
		words := strings.Fields(unit)
		object := filepath.Join(dir, fmt.Sprintf("unit%d.o", i))
		tb.Output(t, compiler, slices.Concat(flags, words[1:], []string{"-c", tb.Fixture(words[0]), "-o", object})...)
		objects = append(objects, object)
	}
	program := filepath.Join(dir, "program")
	tb.Output(t, compiler, slices.Concat(flags, objects, []string{"-o", program})...)
	return program
}

// compileNested puts another unit first, so that no base of the second is zero.
func compileNested(t *testing.T, build string) string {
	t.Helper()
	words := strings.Fields(build)
	if slices.Contains(words, "-m32") {
		tb.Compile(t, words[0], "empty.c", "-m32") // skips the test without 32-bit libraries
	}
	return compile(t, words[0], append(words[1:], "-O2", "-fno-exceptions"), "library.c", "nested.cc")
}

func find(t *testing.T, frames []stack.Frame, function string) stack.Frame {
	t.Helper()
	i := slices.IndexFunc(frames, func(f stack.Frame) bool { return f.Function == function })
	if i < 0 {
		t.Fatalf("no %s in %q", function, tb.Functions(frames))
	}
	return frames[i]
}

func wantPosition(t *testing.T, f stack.Frame, fixture, mark string) {
	t.Helper()
	// The path must lead to the source, and not only end in its name.
	got, _ := filepath.Abs(f.File)
	if line := tb.Line(t, fixture, mark); got != tb.Fixture(fixture) || f.Line != line {
		t.Errorf("%s is at %s:%d, want %s:%d", f.Function, f.File, f.Line, tb.Fixture(fixture), line)
	}
}

func wantNested(t *testing.T, target *tb.Program, flags ...string) {
	t.Helper()
	result := tb.Run(t, append(flags, "-f", "json", target.ID())...)
	frames := tb.Parse(t, result.OK(t)).Processes[0].Threads[0].Frames
	chain := []string{"shop::Queue<long>::await", "shop::(anonymous namespace)::serve", "shop::open"}
	tb.WantChain(t, frames, chain...)
	for i, name := range []string{"await", "serve", "open"} {
		f := find(t, frames, chain[i])
		wantPosition(t, f, "nested.cc", "// in "+name)
		if want := tb.Line(t, "nested.cc", "// declares "+name); f.StartLine != want {
			t.Errorf("%s starts at line %d, want %d", name, f.StartLine, want)
		}
	}
	if strings.Contains(result.Stderr, target.Cmd.Path) {
		t.Errorf("got a warning: %s", result.Stderr)
	}
}

// builds returns every way to take one entry from each list, as command lines.
func builds(first []string, lists ...[]string) []string {
	all := first
	for _, list := range lists {
		var longer []string
		for _, start := range all {
			for _, entry := range list {
				longer = append(longer, start+" "+entry)
			}
		}
		all = longer
	}
	return all
}

var (
	compilers = []string{"gcc", "clang -fuse-ld=lld"}
	// DWARF 2 has no 64-bit form, and clang gives that only to 64-bit programs.
	formats = slices.Concat(
		builds([]string{"-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5"}, []string{"-m64", "-m32"}),
		builds([]string{"-gdwarf-3", "-gdwarf-4", "-gdwarf-5"}, []string{"-gdwarf64"}))
)

func TestInlinedCallsInEveryFormOfDWARF(t *testing.T) {
	for _, build := range slices.Concat(
		builds(compilers, formats, []string{"", "-flto", "-gsplit-dwarf"}),
		builds(compilers, []string{"-gdwarf-4", "-gdwarf-5"}, []string{"-fdebug-types-section", "-ffunction-sections -gsplit-dwarf"}),
	) {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			wantNested(t, tb.StartAsleep(t, compileNested(t, build)))
		})
	}
}

func TestInlinedCallsInAPackage(t *testing.T) {
	// Debian's packagers read neither 64-bit DWARF nor gcc's DWARF 5.
	for build, packager := range map[string]string{
		"gcc -gdwarf-4": "dwp", "gcc -gdwarf-4 -m32": "dwp", "clang -gdwarf-4": "llvm-dwp", "clang -gdwarf-5": "llvm-dwp", "clang -gdwarf-5 -m32": "llvm-dwp",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			program := compileNested(t, build+" -gsplit-dwarf")
			parts, err := filepath.Glob(filepath.Join(filepath.Dir(program), "*.dwo"))
			tb.Check(t, err)
			tb.Output(t, packager, append(parts, "-o", program+".dwp")...)
			for _, part := range parts {
				tb.Check(t, os.Remove(part))
			}
			wantNested(t, tb.StartAsleep(t, program))
		})
	}
}

// share moves what a program has in common with a copy of itself into a file beside it.
func share(t *testing.T, program string, flags ...string) (shared string) {
	t.Helper()
	shared = filepath.Join(filepath.Dir(program), "shared.dwz")
	tb.Output(t, "cp", program, program+".twin")
	tb.Output(t, "dwz", append(flags, "--relative", "--multifile", shared, program, program+".twin")...)
	return shared
}

func TestInlinedCallsInASharedFile(t *testing.T) {
	for _, build := range builds([]string{"gcc"}, []string{"-gdwarf-2", "-gdwarf-4", "-gdwarf-5"}, []string{"-m64", "-m32", "-flto"}) {
		for link, flags := range map[string][]string{".gnu_debugaltlink": nil, ".debug_sup": {"--dwarf-5"}} {
			t.Run(build+" "+link, func(t *testing.T) {
				t.Parallel()
				program := compileNested(t, build)
				share(t, program, flags...)
				tb.WantText(t, tb.Output(t, "readelf", "-SW", program), link)
				wantNested(t, tb.StartAsleep(t, program))
			})
		}
	}
}

func TestSharedFileIsKnownByItsChecksum(t *testing.T) {
	t.Parallel()
	program := compileNested(t, "gcc -gdwarf-5")
	shared := share(t, program, "--dwarf-5")
	target := tb.StartAsleep(t, program)
	debugDir := tb.TempDir(t)
	tb.Check(t, os.Rename(shared, filepath.Join(debugDir, "shared.dwz")))
	tb.Check(t, os.Rename(share(t, compileNested(t, "gcc -gdwarf-4"), "--dwarf-5"), shared))

	result := tb.Run(t, target.ID())
	tb.WantText(t, result.OK(t)+result.Stderr, "shop::open", "shared.dwz is missing")
	wantNested(t, target, "--debug-dir", debugDir)
}

func TestFoldedFunctionHasItsOwnLines(t *testing.T) {
	for _, build := range builds([]string{"clang -fuse-ld=lld", "gcc -fuse-ld=lld", "gcc -fuse-ld=gold"}, []string{"-gdwarf-4", "-gdwarf-5"}) {
		for name, units := range map[string][]string{"one unit": {"folded.c"}, "two units": {"folded.c -DPART=1", "folded.c -DPART=2"}} {
			t.Run(build+" "+name, func(t *testing.T) {
				t.Parallel()
				words := strings.Fields(build)
				program := compile(t, words[0], append(words[1:], "-O1", "-ffunction-sections", "-Wl,--icf=all"), units...)
				if symbol(t, program, "await_order").Value != symbol(t, program, "await_refund").Value {
					t.Fatal("the linker did not fold the functions")
				}
				frames := tb.Dump(t, tb.StartAsleep(t, program).ID()).Threads[0].Frames
				// Either function will do, since the code is that of both.
				kind := "order"
				if tb.HasChain(frames, "await_refund") {
					kind = "refund"
				}
				chain := []string{kind + "_step", "await_" + kind}
				tb.WantChain(t, frames, chain...)
				for _, function := range chain {
					wantPosition(t, find(t, frames, function), "folded.c", "// in "+function)
				}
			})
		}
	}
}

func TestFunctionShowsOnceForEachRealCall(t *testing.T) {
	t.Parallel()
	program := compile(t, "gcc", []string{"-O3", "-g", "-pthread"}, "parted.c")
	p := tb.Dump(t, tb.StartAsleep(t, program).ID())

	frames := tb.Thread(t, p, "worker").Frames
	tb.WantChain(t, frames, "pause", "guarded", "worker")
	guarded := find(t, frames, "guarded")
	wantPosition(t, guarded, "parted.c", "// in guarded")
	// The test means something only if DWARF does have the function twice.
	if raw := tb.Output(t, "addr2line", "-if", "-e", program, fmt.Sprintf("%#x", uint64(guarded.Offset)-1)); strings.Count(raw, "guarded\n") != 2 {
		t.Errorf("gcc did not inline the function into itself:\n%s", raw)
	}

	frames = p.Threads[0].Frames
	tb.WantChain(t, frames, slices.Concat([]string{"pause"}, slices.Repeat([]string{"descend"}, 5), []string{"start"})...)
}
