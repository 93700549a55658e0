package perf_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/sampler/event"
	"gostack/internal/source/perfring"
	tb "gostack/internal/testbed"
)

func needBreakpoints(t *testing.T) {
	t.Helper()
	if perfring.Try(event.AtCode(1<<16)) != nil {
		tb.Unsupported(t, "hardware breakpoints")
	}
}

// causes has the function that events.c blames for each event, and how many there
// are in ten rounds, where its source says so.
var causes = []struct {
	event, function string
	count           float64
}{
	{"page-faults", "touch_pages", 0},
	{"call:settle", "settle_often", 500},
	{"call:fsync", "flush_often", 500},
	{"write:balance", "pay_often", 500},
	{"syscall:fsync", "flush_often", 500},
}

func TestEventsFallOnTheirCause(t *testing.T) {
	needBreakpoints(t)
	for _, who := range []string{"-m64", "-m32", "-static", "an ordinary user"} {
		for _, cause := range causes {
			t.Run(who+"/"+cause.event, func(t *testing.T) {
				flag := who
				if who == "an ordinary user" {
					flag = "-m64"
				}
				program := tb.Compile(t, "gcc", "events.c", "-O2", "-g", flag)
				cmd := exec.Command(tb.Gostack(t), "profile", "--no-lines", "--event", cause.event, "-f", "folded", "--", program, "10")
				inKernel := strings.HasPrefix(cause.event, "syscall:")
				if who == "an ordinary user" {
					needUsualParanoia(t)
					cmd = fixtures.AsNobody(t, cmd)
				} else if inKernel {
					tb.NeedRoot(t)
				}
				r := tb.Finish(t, cmd)
				if who == "an ordinary user" && inKernel {
					fixtures.WantRefusal(t, r, 1, "CAP_PERFMON", "perf_event_paranoid")
					return
				}
				f := folded(r.OK(t))
				tb.WantText(t, r.Stderr, "balance 500\n")
				f.wantShare(t, f.count("one_round", cause.function), f.count("["+cause.event+" events]"), 0.95, 1)
				// An ordinary user's rings are small, and may fill while we wait for a CPU.
				if cause.count != 0 && f.count() != cause.count && !strings.Contains(r.Stderr, "lost") {
					t.Fatalf("want %.0f events:\n%s", cause.count, f)
				}
			})
		}
	}
}

func TestATracepointFallsOnItsCause(t *testing.T) {
	tb.NeedRoot(t)
	tb.NeedPerf(t)
	f := take(t, "--event", "syscalls:sys_enter_fsync", "--", tb.Compile(t, "gcc", "events.c", "-O2", "-g"), "2").folded()
	if f.count("flush_often") != 98 || f.count() != 100 {
		t.Fatalf("want 98 of 100 events in flush_often:\n%s", f)
	}
}

func TestEventsOfARunningProcessNameTheirUnitInEveryFormat(t *testing.T) {
	needBreakpoints(t)
	target := tb.Start(t, tb.Compile(t, "gcc", "events.c", "-O2", "-g"))
	p := begin(t, "--event", "write:balance", "--every", "7", target.ID()).await(30, running).end()
	if header := p.records()[0].Profile; header.Mode != "events" || header.Event != "write:balance" || header.Every != 7 {
		t.Fatalf("the header is %+v", header)
	}
	if f := p.folded(); f.count() < 30*7 || int(f.count())%7 != 0 {
		t.Fatalf("want 7 events for each sample:\n%s", f)
	}
	tb.WantText(t, p.report(), "(one in 7 write:balance events, ", " write:balance events):", "pay_often")
	tb.WantText(t, p.report("-f", "html"), `"unit":"write:balance events"`, `"period":0`)
	p.report("-o", p.path+".pprof")
	raw := tb.Output(t, "go", "tool", "pprof", "-raw", p.path+".pprof")
	if !strings.Contains(raw, "write:balance/count") || strings.Contains(raw, "nanoseconds") {
		t.Fatalf("want events and no time:\n%s", raw)
	}
	ofTime := take(t, "--duration", "0.05", target.ID())
	fixtures.WantRefusal(t, tb.Run(t, "report", p.path, ofTime.path), 1, "write:balance")
}

func TestCallsOfAStrippedGoFunction(t *testing.T) {
	needBreakpoints(t)
	stripped := filepath.Join(tb.TempDir(t), "leaky")
	tb.Output(t, tb.Tool(t, "strip"), "-o", stripped, tb.GoBuild{}.Build(t, "leaky"))
	target := tb.Start(t, stripped)
	p := begin(t, "--event", "call:main.leak", target.ID())
	target.Send("leak")
	target.Expect("leaked")
	f := p.await(1, running).end().folded()
	f.wantShare(t, f.count("main.leak"), f.count(), 1, 1)
	tb.WantText(t, p.report(), "Note: perf samples of Go lack what only a stopped thread shows")
}

// The runtime starts each goroutine on the thread's own stack, which is all that a sample copies.
func TestGoStacksLeadAcrossAStackSwitch(t *testing.T) {
	needBreakpoints(t)
	target := tb.Start(t, tb.GoBuild{}.Build(t, "leaky"))
	p := begin(t, "--event", "call:runtime.newproc1", target.ID())
	target.Send("leak")
	target.Expect("leaked")
	f := p.await(100, running).end().folded()
	f.wantShare(t, f.count("runtime.goexit", "runtime.main", "main.main", "runtime.newproc", "runtime.systemstack"), f.count(), 0.9, 1)
}

func TestACommandMayCallExecWhileItIsLoaded(t *testing.T) {
	needBreakpoints(t)
	r := tb.Run(t, "profile", "--no-lines", "--event", "call:settle", "-f", "folded", "--", tb.Compile(t, "gcc", "events.c", "-O2", "-g", "-DRESTART"), "10")
	f := folded(r.OK(t))
	tb.WantText(t, r.Stderr, "balance 500\n")
	f.wantShare(t, f.count("settle_often"), f.count(), 0.95, 1)
}

func TestAnExecThatEndsTheBreakpointsGetsANote(t *testing.T) {
	needBreakpoints(t)
	program := tb.Compile(t, "gcc", "events.c", "-O2", "-g")
	for _, script := range []string{`exec "$0" 1`, `"$0" 1; :`} {
		p := take(t, "--tree", "--event", "call:fsync", "--", tb.Tool(t, "dash"), "-c", script, program)
		tb.WantText(t, p.report(), "Note: a process started another program, in which call:fsync is not counted")
	}
}

func TestProcessesThatAreLongGoneAreNamed(t *testing.T) {
	tb.NeedPerf(t)
	shell := tb.Start(t, tb.Tool(t, "dash"), "-c", `echo ready; read line; for i in 1 2 3 4 5; do "$0" 0; done; echo done; read line`,
		tb.Compile(t, "gcc", "events.c", "-O2", "-g"))
	p := begin(t, "--tree", "--event", "page-faults", "--every", "3", shell.ID())
	suspend(t, p)
	shell.Send("")
	shell.Expect("done")
	tb.Check(t, p.profiler.Cmd.Process.Signal(syscall.SIGCONT))
	p.await(1, `"function":"main"`).end()
	children := 0
	for _, r := range p.records() {
		if r.Process != nil && r.Process.Parent == shell.PID && strings.HasPrefix(r.Process.Name, "events") {
			children++
		}
	}
	if f := p.folded(); children != 5 || f.count("_start", "main") == 0 {
		t.Fatalf("want 5 children with named frames, and got %d:\n%s", children, f)
	}
}

func suspend(t *testing.T, p *profile) {
	t.Helper()
	tb.Check(t, p.profiler.Cmd.Process.Signal(syscall.SIGSTOP))
	tb.Eventually(t, "gostack is suspended", func() bool {
		for _, state := range tb.States(p.profiler.PID) {
			if state != 'T' {
				return false
			}
		}
		return true
	})
}

func TestLostSamplesAreCounted(t *testing.T) {
	needBreakpoints(t)
	attr := perfring.Dummy()
	attr.Read_format = unix.PERF_FORMAT_LOST
	if perfring.Try(attr) != nil {
		tb.Unsupported(t, "Linux 6.0")
	}
	target := loads(t, "flood", "5000")
	p := begin(t, "--event", "call:fsync", target.ID())
	suspend(t, p)
	target.Send("")
	target.Expect("done")
	tb.Check(t, p.profiler.Cmd.Process.Signal(syscall.SIGCONT))
	kept := p.await(1, running).end().folded().count("fsync")
	if lost := p.summary().Lost; lost == 0 || float64(lost)+kept != 5000 {
		t.Fatalf("of 5000 calls, %.0f are kept and %d lost", kept, lost)
	}
	tb.WantText(t, p.report(), "samples lost to a full buffer")
}

func TestBadEventsAreRefusedBeforeTheCommandRuns(t *testing.T) {
	tb.NeedRoot(t)
	needBreakpoints(t)
	program := tb.Compile(t, "gcc", "events.c", "-O2", "-g")
	output := filepath.Join(tb.TempDir(t), "out.jsonl")
	for _, test := range []struct {
		flags string
		code  int
		want  string
	}{
		{"--event page-fault", 2, "near names: page-faults"},
		{"--event call:", 2, "both sides"},
		{"--event cpu-clock", 2, "--mode cpu"},
		{"--event faults --event cs", 2, "only one"},
		{"--every 5", 2, "give --event"},
		{"--event faults --every 0", 2, "from 1"},
		{"--event faults --rate 5", 2, "--every"},
		{"--event faults --engine ptrace", 2, "drop --engine"},
		{"--engine perf --stop all", 2, "stop no thread"},
		{"--event call:setle", 1, "near names: settle"},
		{"--event call:balance", 1, "no function"},
		{"--event call:memcpy", 1, "several versions"},
		{"--event write:ledger", 1, "4096 bytes"},
		{"--event write:mine", 1, "its own copy"},
		{"--event syscall:fsyn", 1, "near names: fsync"},
		{"--event sched:sched_swich", 1, "near names: sched:sched_switch"},
	} {
		args := append(strings.Fields("profile -o "+output+" "+test.flags), "--", program, "1")
		r := tb.Run(t, args...)
		fixtures.WantRefusal(t, r, test.code, test.want)
		if _, err := os.Stat(output); err == nil || strings.Contains(r.Stdout, "balance") {
			t.Fatalf("%s: the command ran, or there is a profile", test.flags)
		}
	}
}
