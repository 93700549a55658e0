package safety_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A freezer is one version of the cgroup freezer.
type freezer struct {
	// hierarchies are where it may be mounted.
	hierarchies           []string
	control, freeze, thaw string
	// report holds frozen once the kernel has frozen every thread.
	report, frozen string
	capture        stack.Capture
}

var freezers = map[string]freezer{
	"version 1": {
		hierarchies: []string{"/sys/fs/cgroup/freezer"},
		control:     "freezer.state", freeze: "FROZEN", thaw: "THAWED",
		report: "freezer.state", frozen: "FROZEN", capture: stack.InPlace,
	},
	"version 2": {
		hierarchies: []string{"/sys/fs/cgroup/unified", "/sys/fs/cgroup"},
		control:     "cgroup.freeze", freeze: "1", thaw: "0",
		report: "cgroup.events", frozen: "frozen 1", capture: stack.Stopped,
	},
}

// adopt moves a program into a new group, and returns the group's directory.
func (f freezer) adopt(t *testing.T, target *tb.Program) string {
	t.Helper()
	for _, hierarchy := range f.hierarchies {
		dir, err := os.MkdirTemp(hierarchy, "gostack-test-")
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = os.Remove(dir) })
		if _, err := os.Stat(filepath.Join(dir, f.control)); err != nil {
			continue
		}
		t.Cleanup(func() {
			_ = os.WriteFile(filepath.Join(dir, f.control), []byte(f.thaw), 0)
			_ = target.Cmd.Process.Kill()
			_ = target.Cmd.Wait()
		})
		tb.Check(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(target.ID()), 0))
		return dir
	}
	tb.Unsupported(t, "a writable cgroup with "+f.control)
	return ""
}

func TestFrozenCgroupGivesStacksAndSaysSo(t *testing.T) {
	for version, f := range freezers {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			target := tb.Start(t, tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"), "2", "1", "busy")
			tb.AwaitAsleep(t, target.PID, 1)
			tb.Eventually(t, "the busy thread spins", func() bool {
				return tb.HasChain(tb.Thread(t, tb.Dump(t, "--no-lines", target.ID()), "busy").Frames, "spin")
			})
			dir := f.adopt(t, target)
			tb.Check(t, os.WriteFile(filepath.Join(dir, f.control), []byte(f.freeze), 0))
			isFrozen := func() bool {
				report, _ := os.ReadFile(filepath.Join(dir, f.report))
				return strings.Contains(string(report), f.frozen)
			}
			tb.Eventually(t, "it is frozen", isFrozen)

			p := tb.Dump(t, target.ID())
			sleeper := tb.Thread(t, p, "sleeper")
			tb.WantWhole(t, sleeper, "descend", "sleeper")
			tb.WantChain(t, tb.Thread(t, p, "busy").Frames, "spin")
			tb.WantText(t, strings.Join(p.Notes, "\n"), filepath.Base(dir)+" is frozen")
			if sleeper.Capture != f.capture {
				t.Errorf("the sleeper was %s", sleeper.Capture)
			}

			tb.Eventually(t, "it is still frozen", isFrozen)
			tb.Check(t, os.WriteFile(filepath.Join(dir, f.control), []byte(f.thaw), 0))
			target.Send("")
			target.Expect("rounds")
		})
	}
}
