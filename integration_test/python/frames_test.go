package python_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A call is a Python frame, as frames.py prints it.
type call struct {
	Function, File string
	Line           int
}

func pythonCalls(frames []stack.Frame) []call {
	var calls []call
	for _, f := range frames {
		if f.Language == "python" {
			calls = append(calls, call{f.Function, f.File, f.Line})
		}
	}
	return calls
}

// named returns the thread that Python calls by some name.
func named(t *testing.T, p *stack.Process, name string) *stack.Thread {
	t.Helper()
	for _, thread := range p.Threads {
		if thread.RuntimeName == name {
			return thread
		}
	}
	t.Fatalf("no thread has the Python name %q; the notes are %q", name, p.Notes)
	return nil
}

// awaitReaders waits until all the threads of frames.py have come to their os.read.
func awaitReaders(t *testing.T, target *tb.Program) {
	t.Helper()
	tb.Eventually(t, "every thread reads", func() bool {
		threads := tb.Dump(t, "--native", "--no-lines", "--stop", "none", target.ID()).Threads
		return !slices.ContainsFunc(threads, func(thread *stack.Thread) bool { return thread.Wait == nil || thread.Wait.Syscall != "read" })
	})
}

// startFrames runs frames.py, and returns the interpreter's own view of its threads.
func startFrames(t *testing.T, command ...string) (*tb.Program, map[string][]call) {
	t.Helper()
	target := tb.StartDumpable(t, command[0], append(command[1:], tb.Fixture("python/frames.py"))...)
	awaitReaders(t, target)
	target.Send("")
	var own map[string][]call
	tb.Check(t, json.Unmarshal([]byte(target.Next()), &own))
	if len(own) != 9 {
		t.Fatalf("the interpreter lists %d threads", len(own))
	}
	return target, own
}

// sameCall allows for the qualified names that an interpreter before 3.11 does not give.
func sameCall(got, want call) bool {
	sameName := got.Function == want.Function || !strings.Contains(want.Function, ".") && strings.HasSuffix(got.Function, "."+want.Function)
	return sameName && got.File == want.File && got.Line == want.Line
}

func wantOwnView(t *testing.T, p *stack.Process, own map[string][]call) {
	t.Helper()
	for name, want := range own {
		thread := named(t, p, name)
		if got := pythonCalls(thread.Frames); !slices.EqualFunc(got, want, sameCall) || strings.Contains(thread.Note, "Python") {
			t.Errorf("%s has\n%v, but Python says\n%v (%s)", name, got, want, thread.Note)
		}
	}
	methods := functionsOf(pythonCalls(named(t, p, "in_method ✓").Frames))
	tb.WantText(t, methods, "park Report.title Report.render.<locals>.cell Report.render Report.__init__ in_method Thread.run ")
	if len(p.Notes) > 0 {
		t.Errorf("the notes are %q", p.Notes)
	}
}

func functionsOf(calls []call) string {
	var text strings.Builder
	for _, c := range calls {
		text.WriteString(c.Function + " ")
	}
	return text.String()
}

// wantMerged checks that each Python frame comes just before the evaluator, and
// that C code is between a callback and its caller.
func wantMerged(t *testing.T, p *stack.Process) {
	t.Helper()
	for _, thread := range p.Threads {
		for i, f := range thread.Frames {
			if f.Language == "" {
				continue
			}
			rest := thread.Frames[i:]
			native := slices.IndexFunc(rest, func(f stack.Frame) bool { return f.Language == "" && !f.Inlined })
			// A stripped interpreter has no name for the evaluator's cold part.
			if native < 0 || rest[native].PC != f.PC || rest[native].Function != "" && !strings.HasPrefix(rest[native].Function, "_PyEval_EvalFrameDefault") {
				t.Fatalf("%s is not with an evaluator in %q", f.Function, tb.Functions(thread.Frames))
			}
		}
	}
	names := tb.Functions(named(t, p, "in_callback ✓").Frames)
	if callback, caller := slices.Index(names, "rank"), slices.Index(names, "in_callback"); callback < 0 || caller-callback < 3 {
		t.Errorf("want sorted's C code between the two calls in %q", names)
	}
}

func TestFramesEqualTheInterpretersOwn(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		target, own := startFrames(t, python)
		for _, stop := range []string{"each", "all", "none"} {
			p := tb.Dump(t, "--no-lines", "--depth", "0", "--stop", stop, target.ID())
			wantOwnView(t, p, own)
			wantMerged(t, p)
		}
		text := tb.Run(t, "--no-lines", target.ID()).OK(t)
		tb.WantText(t, text, `"in_names ✓"`, "in 待つ (python) at /nowhere/größe_🐍.py:4\n")
		if native := tb.Run(t, "--no-lines", "--native", target.ID()).OK(t); strings.Contains(native, "(python)") || !strings.Contains(native, "_PyEval_EvalFrameDefault") {
			t.Errorf("--native gives:\n%s", native)
		}

		saved := filepath.Join(tb.TempDir(t), "profile.json")
		tb.Run(t, "profile", "--no-lines", "--duration", "100ms", "--format", "json", "--output", saved, target.ID()).OK(t)
		tb.WantText(t, tb.Output(t, "cat", saved), `"in_callback ✓"`)
		for _, format := range []string{"text", "folded", "html"} {
			tb.WantText(t, tb.Run(t, "report", "--format", format, saved).OK(t), "park")
		}

		p := tb.Dump(t, "core", "--no-lines", "--depth", "0", tb.Gcore(t, target))
		wantOwnView(t, p, own)
		wantMerged(t, p)
	})
}

func TestAKernelsCoreHasTheFrames(t *testing.T) {
	target, own := startFrames(t, tb.Python(t, tb.SystemPython))
	wantOwnView(t, tb.Dump(t, "core", "--no-lines", tb.KernelCore(t, target)), own)
}

func TestAContainersThreadsAreMatchedByTheirInnerIDs(t *testing.T) {
	tb.NeedRoot(t)
	outer := tb.Start(t, tb.Tool(t, "unshare"), "--pid", "--fork", "--kill-child", tb.Python(t, tb.SystemPython), tb.Fixture("python/frames.py"))
	inner := strings.TrimSpace(tb.Output(t, "cat", fmt.Sprintf("/proc/%d/task/%[1]d/children", outer.PID)))
	tb.WantText(t, functionsOf(pythonCalls(named(t, tb.Dump(t, "--no-lines", inner), "in_callback ✓").Frames)), "Thread._bootstrap")
}

func TestDepthCutsPythonFramesAndSaysSo(t *testing.T) {
	target, _ := startFrames(t, tb.Python(t, tb.SystemPython))
	thread := named(t, tb.Dump(t, "--no-lines", "--depth", "50", target.ID()), "in_recursion ✓")
	if calls := pythonCalls(thread.Frames); len(calls) != 50 || !strings.Contains(thread.Note, "--depth") {
		t.Fatalf("%d frames, and the note %q", len(calls), thread.Note)
	}
}
