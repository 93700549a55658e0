// These tests sample real programs by perf events.
package perf_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/procfs"
	"gostack/internal/source/perfring"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

// needUsualParanoia skips a test unless an ordinary user may sample exactly user mode.
func needUsualParanoia(t *testing.T) {
	t.Helper()
	if procfs.Root.Text("/proc/sys/kernel/perf_event_paranoid") != "2" || perfring.Try(perfring.Dummy()) != nil {
		tb.Unsupported(t, "perf events with kernel.perf_event_paranoid at 2")
	}
}

func loads(t *testing.T, args ...string) *tb.Program {
	t.Helper()
	return tb.Start(t, tb.Compile(t, "gcc", "loads.c", "-O2", "-g"), args...)
}

// A profile is a saved one, which may still be growing.
type profile struct {
	t    *testing.T
	path string
	// profiler is nil unless it runs in the background.
	profiler *tb.Program
}

func newProfile(t *testing.T) *profile {
	return &profile{t: t, path: filepath.Join(tb.TempDir(t), "profile.jsonl")}
}

func (p *profile) command(args ...string) *exec.Cmd {
	return exec.Command(tb.Gostack(p.t), append([]string{"profile", "--no-lines", "-o", p.path}, args...)...)
}

// take takes a whole profile.
func take(t *testing.T, args ...string) *profile {
	t.Helper()
	p := newProfile(t)
	tb.Finish(t, p.command(args...)).OK(t)
	return p
}

// begin starts a profile in the background, and waits for its first tick.
func begin(t *testing.T, args ...string) *profile {
	t.Helper()
	p := newProfile(t)
	p.profiler = tb.Launch(t, p.command(args...))
	p.await(1, `{"tick"`)
	return p
}

// await waits until the profile has some text so many times.
func (p *profile) await(times int, text string) *profile {
	p.t.Helper()
	tb.Eventually(p.t, "the profile has more of "+text, func() bool {
		time.Sleep(20 * time.Millisecond)
		data, _ := os.ReadFile(p.path)
		return strings.Count(string(data), text) >= times
	})
	return p
}

const running = `"state":"running"`

func (p *profile) end() *profile {
	p.t.Helper()
	tb.Check(p.t, p.profiler.Cmd.Process.Signal(os.Interrupt))
	tb.Check(p.t, p.profiler.Cmd.Wait())
	return p
}

func (p *profile) report(args ...string) string {
	p.t.Helper()
	return tb.Run(p.t, append([]string{"report", p.path}, args...)...).OK(p.t)
}

func (p *profile) records() (records []stack.Record) {
	p.t.Helper()
	data, err := os.ReadFile(p.path)
	tb.Check(p.t, err)
	for line := range strings.Lines(string(data)) {
		var r stack.Record
		tb.Check(p.t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

func (p *profile) summary() *stack.Summary {
	records := p.records()
	return records[len(records)-1].End
}

func (p *profile) wantEngine(engine stack.Engine, reason string) {
	p.t.Helper()
	if header := p.records()[0].Profile; header.Engine != engine || !strings.Contains(header.EngineReason, reason) {
		p.t.Fatalf("the engine is %s, since %q; want %s, since %q", header.Engine, header.EngineReason, engine, reason)
	}
}

// folded stacks.
type folded string

func (p *profile) folded() folded { return folded(p.report("-f", "folded")) }

// count adds up the stacks that have all of some frames.
func (f folded) count(frames ...string) (sum float64) {
	for line := range strings.Lines(string(f)) {
		at := strings.LastIndexByte(line, ' ')
		n, _ := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64) // Tests compare the sum with what they expect.
		names := strings.Split(line[:at], ";")
		if !slices.ContainsFunc(frames, func(name string) bool { return !slices.Contains(names, name) }) {
			sum += n
		}
	}
	return sum
}

func (f folded) wantShare(t *testing.T, part, whole, least, most float64) {
	t.Helper()
	if share := part / whole; !(share >= least && share <= most) {
		t.Fatalf("the share is %.0f of %.0f, want %.2f to %.2f:\n%s", part, whole, least, most, f)
	}
}
