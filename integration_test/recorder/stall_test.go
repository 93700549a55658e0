package recorder_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A loop is a fixture with an event loop.
type loop struct {
	name, source string
	start        func(t *testing.T) *tb.Program
	flags        []string
	// spinner, sleeper and waiter are its functions, and wait is how it idles.
	spinner, sleeper, waiter, wait string
}

func startNative(t *testing.T) *tb.Program { return start(t, nativeLoop(t)) }

func startGo(t *testing.T) *tb.Program { return start(t, tb.GoBuild{}.Build(t, "stalls")) }

func startPython(t *testing.T) *tb.Program {
	return start(t, tb.Python(t, tb.SystemPython), tb.Fixture("stalls.py"))
}

func startJava(t *testing.T) *tb.Program {
	return start(t, tb.FindJDK(t, tb.SystemJDK).Command(t, "java/Stalls.java", nil).Args...)
}

func needPerf(t *testing.T) {
	if result := tb.Finish(t, exec.Command(tb.Gostack(t), "profile", "--engine", "perf", "--", "true")); result.Code != 0 {
		tb.Unsupported(t, "perf events")
	}
}

func eachLoop(t *testing.T, test func(t *testing.T, l loop, target *tb.Program, f *flight)) {
	startForPerf := func(t *testing.T) *tb.Program {
		needPerf(t)
		return startNative(t)
	}
	for _, l := range []loop{
		{"perf", "stalls.c", startForPerf, []string{"--engine", "perf"}, "rebuild_index", "call_backend", "take_stock", "epoll_"},
		{"ptrace", "stalls.c", startNative, []string{"--engine", "ptrace"}, "rebuild_index", "call_backend", "take_stock", "epoll_"},
		{"go", "stalls/main.go", startGo, nil, "main.rebuildIndex", "main.callBackend", "main.takeStock", "select"},
		{"python", "stalls.py", startPython, nil, "rebuild_index", "call_backend", "take_stock", "epoll_"},
		{"java", "java/Stalls.java", startJava, nil, "Stalls.rebuildIndex", "Stalls.callBackend", "Stalls.takeStock", "futex"},
	} {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			target := l.start(t)
			test(t, l, target, record(t, target, append(l.flags, "--when", "stall=200ms")...))
		})
	}
}

func wantStall(t *testing.T, r recording, kind stack.StallKind, function string) *stack.Stall {
	t.Helper()
	i := r.Incident
	if i.Cause != stack.CauseStall || i.Stall.Kind != kind || i.Stall.Place.Function != function {
		t.Fatalf("want a stall of kind %s in %s; got %q", kind, function, i.Reason)
	}
	// On a loaded machine the dump may come late, and the file must then say so.
	text := tb.Run(t, "report", r.path).OK(t)
	_, rest, _ := strings.Cut(text, "\nSummary of process")
	summary, _, _ := strings.Cut(rest, "Saved for:")
	if !strings.Contains(summary, function) && !strings.Contains(text, "was over before the dump") {
		t.Fatalf("the dump does not show %s:\n%s", function, text)
	}
	return i.Stall
}

func TestLoopThatSpinsOnceGivesOneFileWithTheCulprit(t *testing.T) {
	t.Parallel()
	eachLoop(t, func(t *testing.T, l loop, target *tb.Program, f *flight) {
		do(target, "spin 20")
		do(target, "spin 500")
		r := f.onlyFile("stall=200ms")
		if stall := wantStall(t, r, stack.Away, l.spinner); stall.Doing != "running" || !strings.HasPrefix(stall.HomeWait, l.wait) {
			t.Fatalf("want it running, away from %s; got %q", l.wait, r.Incident.Reason)
		}
		if r.Incident.Stall.StartUS <= 0 || r.end.DurationUS <= r.Incident.AtUS {
			t.Fatalf("the profile of %v lacks what came before or after: %+v", r.length(), r.Incident.Stall)
		}
	})
}

func TestLoopThatSleepsOnceIsShownAtItsLine(t *testing.T) {
	t.Parallel()
	eachLoop(t, func(t *testing.T, l loop, target *tb.Program, f *flight) {
		do(target, "sleep 500")
		r := f.onlyFile("stall=200ms")
		wantStall(t, r, stack.Away, l.sleeper)
		tb.WantText(t, r.Incident.Reason, fmt.Sprintf(":%d)", tb.Line(t, l.source, "the sleep")))
	})
}

func TestThreadsThatPileUpOnALockAreOneEpisode(t *testing.T) {
	t.Parallel()
	eachLoop(t, func(t *testing.T, l loop, target *tb.Program, f *flight) {
		do(target, "hold 1200")
		r := f.onlyFile("stall=200ms")
		if stall := wantStall(t, r, stack.OnLock, l.waiter); stall.Place.Line != tb.Line(t, l.source, "the queue") {
			t.Fatalf("wrong line in %q", r.Incident.Reason)
		}
	})
}

func TestEachStallGetsItsOwnFile(t *testing.T) {
	t.Parallel()
	target := startNative(t)
	f := record(t, target, "--when", "stall=200ms")
	for n := 1; n <= 2; n++ {
		do(target, "sleep 500")
		wantStall(t, read(t, f.awaitFile("stall=200ms", n)), stack.Away, "call_backend")
	}
}

func TestSaturatedRedisIsNoStall(t *testing.T) {
	t.Parallel()
	server, socket := tb.Redis(t)
	f := record(t, server, "--when", "stall=200ms")
	tb.Finish(t, exec.Command("timeout", "3", tb.Tool(t, "redis-benchmark"), "-s", socket, "-q", "-t", "set", "-P", "16", "-c", "10", "-n", "1000000000"))
	tb.WantText(t, tb.Output(t, "redis-cli", "-s", socket, "info", "commandstats"), "cmdstat_set")
	f.saveNow()
	if code := f.end(); code != 0 || strings.Contains(f.messages(), "stall") {
		t.Fatalf("exit code %d:\n%s", code, f.messages())
	}
}
