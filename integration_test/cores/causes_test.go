package cores_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// coreOf has a fixture die in some way.
func coreOf(t *testing.T, program string, args ...string) string {
	t.Helper()
	return crash(t, tb.StartDumpable(t, program, args...))
}

func wantCrash(t *testing.T, program, how string, want *stack.Crash) {
	t.Helper()
	core := coreOf(t, program, how)
	// The cause must not depend on how much of the stack is shown.
	got := tb.Dump(t, "core", "--no-lines", "--depth", "3", core).Crash
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", how, got, want)
	}
	tb.Check(t, os.Remove(core))
}

var overflow = &stack.Crash{Kind: stack.CrashStackOverflow}

func TestCoreSaysWhyACProgramDied(t *testing.T) {
	assertion := fmt.Sprintf("dies: dies.c:%d: settle: Assertion `balance >= 0' failed.", tb.Line(t, "dies.c", "// the assertion"))
	// Debian has no debug file for its 32-bit libc.
	for _, flag := range []string{"-m64", "-m32", "-static"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, "gcc", "dies.c", "-O1", flag)
			for how, want := range map[string]*stack.Crash{
				"assert":   {Kind: stack.CrashAbort, Message: assertion},
				"free":     {Kind: stack.CrashAbort, Message: "free(): double free detected in tcache 2"},
				"overflow": overflow, "thread-overflow": overflow, "handled-overflow": overflow, "huge-frame": overflow,
				"null": nil, "deep-null": nil, "handled-null": nil, "survived": nil,
			} {
				wantCrash(t, program, how, want)
			}
		})
	}
}

func TestCoreSaysWhichExceptionWasNotCaught(t *testing.T) {
	exception := func(name, message string) *stack.Crash {
		return &stack.Crash{Kind: stack.CrashException, Type: name, Message: message}
	}
	const stdString = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
	for _, flag := range []string{"-no-pie", "-m32", "-fuse-ld=lld"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, "g++", "throws.cc", "-O1", "-s", flag)
			for how, want := range map[string]*stack.Crash{
				"standard": exception("std::out_of_range", "vector::_M_range_check: __n (which is 3) >= this->size() (which is 0)"),
				"bases":    exception("shop::Overdrawn", "by 12 coins"),
				"opaque":   exception("shop::Opaque<int>", ""),
				"text":     exception("char const*", "plain text"),
				"string":   exception(stdString, "a string"),
				"number":   exception("int", "-42"),
				"noexcept": exception("std::runtime_error", "broken promise"),
				"thread":   exception("std::runtime_error", "in a thread"),
				"stored":   exception("std::invalid_argument", "kept for later"),
				"nested":   exception("std::logic_error", "the second"),
				"nothing":  nil,
			} {
				wantCrash(t, program, how, want)
			}
		})
	}
}

func TestCoreSaysWhyAGoProgramDied(t *testing.T) {
	first := &stack.Crash{Kind: stack.CrashPanic, Message: "the first"}
	causes := map[string]*stack.Crash{
		"error":    {Kind: stack.CrashPanic, Message: "account 7: file does not exist"},
		"nil":      {Kind: stack.CrashPanic, Message: "runtime error: invalid memory address or nil pointer dereference"},
		"number":   {Kind: stack.CrashPanic, Type: "main.code", Message: "-3"},
		"struct":   {Kind: stack.CrashPanic, Type: "main.order"},
		"twice":    {Kind: stack.CrashPanic, Message: "in the cleanup", During: first},
		"long":     {Kind: stack.CrashPanic, Message: strings.Repeat("x", 2048), Cut: true},
		"unlock":   {Kind: stack.CrashFatalError, Message: "sync: unlock of unlocked mutex"},
		"overflow": overflow,
	}
	for _, release := range tb.GoReleases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			program := release.Build(t, tb.GoBuild{Args: []string{"-ldflags=-s -w"}}, "panics")
			for how, want := range causes {
				// The cores are large, and the other cases read nothing that differs between releases.
				if release == tb.CurrentGo || how == "number" || how == "twice" || how == "unlock" {
					wantCrash(t, program, how, want)
				}
			}
		})
	}
}

func gapIn(t *testing.T, frames []stack.Frame) int {
	t.Helper()
	i := slices.IndexFunc(frames, func(f stack.Frame) bool { return f.Omitted > 0 })
	if i < 0 {
		t.Fatalf("no frames are left out of %.20q", tb.Functions(frames))
	}
	return frames[i].Omitted
}

func TestOverflowedStackShowsBothEndsInEveryFormat(t *testing.T) {
	t.Parallel()
	core := coreOf(t, tb.Compile(t, "gcc", "dies.c", "-O1", "-g"), "overflow")
	whole := tb.Dump(t, "core", "--no-lines", "--depth", "0", core).Threads[0]
	thread := tb.Dump(t, "core", "--no-lines", core).Threads[0]
	tb.WantWhole(t, thread, "descend", "settle", "main")
	omitted := gapIn(t, thread.Frames)
	if len(thread.Frames) != 1024 || omitted != len(whole.Frames)-1023 {
		t.Errorf("got %d frames and %d left out, of %d", len(thread.Frames), omitted, len(whole.Frames))
	}
	for depth, want := range map[int]int{len(whole.Frames): 0, len(whole.Frames) - 1: 2} {
		got := 0
		for _, f := range tb.Dump(t, "core", "--no-lines", "--depth", strconv.Itoa(depth), core).Threads[0].Frames {
			got += f.Omitted
		}
		if got != want {
			t.Errorf("--depth %d leaves out %d of %d frames", depth, got, len(whole.Frames))
		}
	}

	words := strconv.Itoa(omitted) + " frames left out"
	text := tb.Run(t, "core", "--no-lines", core).OK(t)
	tb.WantText(t, text, "\nCrash: stack overflow\n", "\n    "+words+"\n#"+strconv.Itoa(512+omitted)+" ")
	for _, format := range []string{"folded", "html"} {
		tb.WantText(t, tb.Run(t, "core", "--no-lines", "-f", format, core).OK(t), "["+words+"]")
	}
	dir := tb.TempDir(t)
	tb.Run(t, "core", "--no-lines", "-o", filepath.Join(dir, "p.pb.gz"), core).OK(t)
	tb.WantText(t, tb.Output(t, "gzip", "-dc", filepath.Join(dir, "p.pb.gz")), "["+words+"]")
	tb.Run(t, "core", "--no-lines", "-o", filepath.Join(dir, "saved.json"), core).OK(t)
	tb.WantText(t, tb.Run(t, "report", filepath.Join(dir, "saved.json")).OK(t), "\nCrash: stack overflow\n", words)
}

func TestOverflowedGoroutineShowsBothEnds(t *testing.T) {
	t.Parallel()
	program := tb.CurrentGo.Build(t, tb.GoBuild{Args: []string{"-ldflags=-s -w"}}, "panics")
	p := tb.Dump(t, "core", coreOf(t, program, "overflow"))
	i := slices.IndexFunc(p.Goroutines, func(g *stack.Goroutine) bool { return g.IDs[0] == 1 })
	for _, frames := range [][]stack.Frame{p.Threads[0].Frames, p.Goroutines[i].Frames} {
		gapIn(t, frames)
		tb.WantChain(t, frames, "main.descend", "main.die", "main.main")
	}
}

func TestDamagedAbortMessageIsBoundedAndEscaped(t *testing.T) {
	t.Parallel()
	core := coreOf(t, tb.Compile(t, "gcc", "dies.c", "-O1", "-g"), "damaged")
	text := tb.Run(t, "core", "--no-lines", core).OK(t)
	tb.WantText(t, text, `Crash: abort: \n#0 forged\n::error::\xff\x1b\x1b`, `\x1b...`+"\n")
	if len(text) > 16<<10 || strings.Contains(text, "\x1b") || strings.Contains(text, "\n#0 forged") {
		t.Errorf("got %d bytes: %q", len(text), text)
	}
}

func TestCoreHasItsWholeCommandLine(t *testing.T) {
	args := []string{"null", "two words", "", strings.Repeat("long", 100), "last"}
	for _, flag := range []string{"-m64", "-m32"} {
		for writer, write := range tb.CoreWriters {
			t.Run(writer+flag, func(t *testing.T) {
				t.Parallel()
				program := tb.Compile(t, "gcc", "dies.c", "-O1", flag)
				core := write(t, tb.StartDumpable(t, program, args...))
				if got := tb.Dump(t, "core", "--no-lines", core).Args; !slices.Equal(got, append([]string{program}, args...)) {
					t.Errorf("got %q", got)
				}
				if got := tb.Dump(t, "core", "--no-lines", "--no-args", core).Args; got != nil {
					t.Errorf("--no-args left %q", got)
				}
			})
		}
	}
}
