package recorder_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func nativeLoop(t *testing.T) string {
	return tb.Compile(t, "gcc", "stalls.c", "-O2", "-g", "-fno-optimize-sibling-calls")
}

// promptly puts a command ahead of other load, where we may. A recorder that gets no
// CPU for half a second misses a stall of that length, and a loop has stalls of its own.
func promptly(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(tb.Tool(t, "nice"), append([]string{"-n", "-15"}, args...)...)
}

func start(t *testing.T, args ...string) *tb.Program {
	t.Helper()
	p := tb.Launch(t, promptly(t, args...))
	p.Expect("ready")
	return p
}

// A flight is a flight recorder, with a directory of its own.
type flight struct {
	*tb.Program
	t        *testing.T
	dir, log string
}

// launch runs "gostack profile", and returns once it records.
func launch(t *testing.T, args ...string) *flight {
	t.Helper()
	f := &flight{t: t, dir: tb.TempDir(t), log: filepath.Join(tb.TempDir(t), "log")}
	log, err := os.Create(f.log)
	tb.Check(t, err)
	defer log.Close()
	cmd := promptly(t, append([]string{tb.Gostack(t), "profile"}, args...)...)
	cmd.Dir = f.dir
	cmd.Stderr = log
	f.Program = tb.Launch(t, cmd)
	f.await("keeping the last", 1)
	return f
}

// record is launch, and then waits until the recorder has had some ticks of a
// target. To know that, it saves a file, which it removes.
func record(t *testing.T, target *tb.Program, args ...string) *flight {
	t.Helper()
	f := launch(t, append(args, "-o", "%n.jsonl", target.ID())...)
	tb.Eventually(t, "the recorder has seen the target at rest", func() bool {
		path := f.saveNow()
		defer os.Remove(path)
		return read(t, path).end.Taken >= 40
	})
	return f
}

func (f *flight) messages() string {
	text, err := os.ReadFile(f.log)
	tb.Check(f.t, err)
	return string(text)
}

// await waits until the messages have a mark so many times, and returns the last line with it.
func (f *flight) await(mark string, times int) (line string) {
	f.t.Helper()
	defer func() {
		if f.t.Failed() {
			f.t.Log(f.messages())
		}
	}()
	tb.Eventually(f.t, "gostack says "+mark, func() bool { return strings.Count(f.messages(), mark) >= times })
	for l := range strings.Lines(f.messages()) {
		if strings.Contains(l, mark) {
			line = l
		}
	}
	return line
}

// awaitFile returns the path of the file whose message is the so-manyth with a mark.
func (f *flight) awaitFile(mark string, times int) string {
	f.t.Helper()
	name, _, _ := strings.Cut(strings.TrimPrefix(f.await(mark, times), "gostack: saved "), ": ")
	return filepath.Join(f.dir, name)
}

const signalled = "gostack got SIGUSR1"

func (f *flight) saveNow() string {
	f.t.Helper()
	before := strings.Count(f.messages(), signalled)
	tb.Check(f.t, f.Cmd.Process.Signal(syscall.SIGUSR1))
	return f.awaitFile(signalled, before+1)
}

// end interrupts the recorder, and returns its exit code.
func (f *flight) end() int {
	f.t.Helper()
	tb.Check(f.t, f.Cmd.Process.Signal(os.Interrupt))
	_ = f.Cmd.Wait()
	return f.Cmd.ProcessState.ExitCode()
}

func (f *flight) files() []string {
	entries, err := os.ReadDir(f.dir)
	tb.Check(f.t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// onlyFile ends the recorder, once a second file would have come, and reads the one that it saved.
func (f *flight) onlyFile(mark string) recording {
	f.t.Helper()
	path := f.awaitFile(mark, 1)
	tb.Check(f.t, os.Remove(f.saveNow()))
	if code, names := f.end(), f.files(); code != 0 || len(names) != 1 || strings.Contains(f.messages(), "then also") {
		f.t.Fatalf("want one file and exit code 0; got %q and %d\n%s", names, code, f.messages())
	}
	return read(f.t, path)
}

type recording struct {
	path string
	*stack.Header
	end *stack.Summary
}

func read(t *testing.T, path string) recording {
	t.Helper()
	text, err := os.ReadFile(path)
	tb.Check(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	var first, last stack.Record
	tb.Check(t, json.Unmarshal([]byte(lines[0]), &first))
	tb.Check(t, json.Unmarshal([]byte(lines[len(lines)-1]), &last))
	if first.Profile == nil || first.Profile.Incident == nil || last.End == nil {
		t.Fatalf("%s is not a whole profile with an incident", path)
	}
	return recording{path, first.Profile, last.End}
}

func (r recording) length() time.Duration { return time.Duration(r.end.DurationUS) * time.Microsecond }

func do(target *tb.Program, line string) {
	target.Send(line)
	target.Expect("done")
}
