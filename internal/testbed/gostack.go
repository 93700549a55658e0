package testbed

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gostack/internal/format/elffile"
	"gostack/stack"
)

// Gostack returns the path of the binary under test.
func Gostack(t testing.TB) string {
	t.Helper()
	return GostackFor(t, runtime.GOARCH)
}

// A Result is what a command printed and returned.
type Result struct {
	Stdout, Stderr string
	// Code is -1 after a signal.
	Code int
}

// Finish runs a command to its end. It fails the test if the command hangs or panics.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr, cmd.WaitDelay = &stderr, 5*time.Second
	Check(t, cmd.Start())
	watchdog := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	if exit := (*exec.ExitError)(nil); !watchdog.Stop() || err != nil && !errors.As(err, &exit) || strings.Contains(stderr.String(), "\ngoroutine ") {
		t.Fatalf("%s hung or crashed: %v\n%s", cmd, err, &stderr)
	}
	if strings.Contains(stderr.String()+stdout.String(), elffile.ErrBug.Error()) {
		t.Fatalf("%s recovered from a panic:\n%s%s", cmd, &stderr, &stdout)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs gostack.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Finish(t, exec.Command(Gostack(t), args...))
}

// OK returns the standard output of a command that must have succeeded.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("exit code %d\n%s", r.Code, r.Stderr)
	}
	return r.Stdout
}

// Output runs a tool that must succeed.
func Output(t testing.TB, tool string, args ...string) string {
	t.Helper()
	return Finish(t, exec.Command(Tool(t, tool), args...)).OK(t)
}

// Parse decodes a JSON dump.
func Parse(t testing.TB, text string) *stack.Snapshot {
	t.Helper()
	var s stack.Snapshot
	if err := json.Unmarshal([]byte(text), &s); err != nil || len(s.Processes) == 0 {
		t.Fatalf("not a dump (%v): %.2000s", err, text)
	}
	return &s
}

// Snapshot runs gostack, which must succeed, and decodes its JSON.
func Snapshot(t testing.TB, args ...string) *stack.Snapshot {
	t.Helper()
	return Parse(t, Run(t, append([]string{"--format", "json"}, args...)...).OK(t))
}

// Dump is Snapshot for one process.
func Dump(t testing.TB, args ...string) *stack.Process {
	t.Helper()
	return Snapshot(t, args...).Processes[0]
}

// Thread returns the first thread of a name.
func Thread(t testing.TB, p *stack.Process, name string) *stack.Thread {
	t.Helper()
	i := slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return thread.Name == name })
	if i < 0 {
		t.Fatalf("no thread is called %q", name)
	}
	return p.Threads[i]
}

// Functions returns the names of frames, with ?? for an unknown one.
func Functions(frames []stack.Frame) []string {
	names := make([]string, len(frames))
	for i, f := range frames {
		names[i] = cmp.Or(f.Function, "??")
	}
	return names
}

// HasChain reports whether frames hold some functions in a row, innermost first.
func HasChain(frames []stack.Frame, chain ...string) bool {
	return strings.Contains("\n"+strings.Join(Functions(frames), "\n")+"\n", "\n"+strings.Join(chain, "\n")+"\n")
}

// WantChain fails the test unless frames hold some functions in a row.
func WantChain(t testing.TB, frames []stack.Frame, chain ...string) {
	t.Helper()
	if !HasChain(frames, chain...) {
		t.Fatalf("want the chain %q in %q", chain, Functions(frames))
	}
}

// WantWhole is WantChain for a thread whose stack must also be complete.
func WantWhole(t testing.TB, thread *stack.Thread, chain ...string) {
	t.Helper()
	if !HasChain(thread.Frames, chain...) || thread.End != stack.Complete {
		t.Fatalf("want a complete stack with %q; got %q, ending %s (%s %s)", chain, Functions(thread.Frames), thread.End, thread.Capture, thread.Note)
	}
}

// WantText fails the test unless a text holds all the parts.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%.20000s", part, text)
		}
	}
}
