package profile_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

// foldedCount adds up the folded stacks that have all of some frames.
func foldedCount(t *testing.T, folded string, frames ...string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(folded) {
		at := strings.LastIndexByte(line, ' ')
		n, err := strconv.Atoi(strings.TrimSpace(line[at+1:]))
		tb.Check(t, err)
		names := strings.Split(line[:at], ";")
		if !slices.ContainsFunc(frames, func(f string) bool { return !slices.Contains(names, f) }) {
			sum += float64(n)
		}
	}
	return sum
}

// A recording is a profiler that streams to a file in the background.
type recording struct {
	*tb.Program
	t    *testing.T
	path string
}

func startRecording(t *testing.T, args ...string) *recording {
	t.Helper()
	path := filepath.Join(tb.TempDir(t), "profile.jsonl")
	r := &recording{tb.Launch(t, exec.Command(tb.Gostack(t), append([]string{"profile", "-o", path}, args...)...)), t, path}
	r.awaitTicks(1)
	return r
}

func (r *recording) text() string {
	data, _ := os.ReadFile(r.path)
	return string(data)
}

func (r *recording) awaitTicks(more int) {
	r.t.Helper()
	want := strings.Count(r.text(), `{"tick"`) + more
	tb.Eventually(r.t, "more ticks are taken", func() bool {
		// The profiler writes ten times a second. Reading more often would only compete with it.
		time.Sleep(20 * time.Millisecond)
		return strings.Count(r.text(), `{"tick"`) >= want
	})
}

// awaitWorth waits until shares are as certain as those of so many ticks of equal
// weight. A tick stands for all that were missed, so a few late ones can outweigh the rest.
func (r *recording) awaitWorth(ticks float64) {
	r.t.Helper()
	tb.Eventually(r.t, "no few ticks outweigh the rest", func() bool {
		time.Sleep(100 * time.Millisecond)
		text := r.text()
		var sum, squares float64
		for _, record := range profileRecords(r.t, text[:strings.LastIndexByte(text, '\n')+1]) {
			if record.Tick != nil {
				weight := float64(record.Tick.Weight)
				sum += weight
				squares += weight * weight
			}
		}
		return sum*sum/squares >= ticks
	})
}

func (r *recording) awaitFunction(name string) {
	r.t.Helper()
	tb.Eventually(r.t, name+" is sampled", func() bool {
		_, after, _ := strings.Cut(r.text(), `"function":"`+name+`"`)
		return strings.Contains(after, `{"tick"`)
	})
}

func (r *recording) interrupt() {
	r.t.Helper()
	tb.Check(r.t, r.Cmd.Process.Signal(os.Interrupt))
	tb.Check(r.t, r.Cmd.Wait())
}

func (r *recording) report(args ...string) string {
	r.t.Helper()
	return tb.Run(r.t, append([]string{"report", r.path}, args...)...).OK(r.t)
}

func profileRecords(t *testing.T, text string) (records []stack.Record) {
	t.Helper()
	for line := range strings.Lines(text) {
		var r stack.Record
		tb.Check(t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

func startStages(t *testing.T) *tb.Program {
	t.Helper()
	p := tb.Start(t, tb.Compile(t, "gcc", "stages.c", "-O2", "-g", "-ldl"))
	tb.AwaitAsleep(t, p.PID, 1)
	return p
}

// minor truly has a quarter of the time. Each bound is more than five standard
// deviations from that, and on the right side of what the fault would give.
// BenchmarkProfileShares measures how close a profile comes.
func TestProfileFindsTheTrueShares(t *testing.T) {
	tests := []struct {
		work, round, rate string
		ticks             int
		least, most       float64
	}{
		// A round of 10101µs is one period at 99 Hz, so ticks without jitter would give 0 or 1.
		{"compute", "10101", "99", 400, 0.1, 0.45},
		// Stops that all land at the end of a system call would give 0.6 or more.
		{"syscalls", "20", "600", 1500, 0.1, 0.55},
		// The stack outgrows a first copy, and a second capture would nearly always come too late.
		{"deep", "1000", "300", 600, 0.1, 0.45},
	}
	for _, test := range tests {
		t.Run(test.work, func(t *testing.T) {
			p := tb.Start(t, tb.Compile(t, "gcc", "split.c", "-O2", "-g"), test.work, test.round)
			if share := minorsShare(t, p, "", test.rate, test.ticks); !(share >= test.least && share <= test.most) {
				t.Fatalf("minor's share is %.2f, want a quarter", share)
			}
		})
	}
	t.Run("a deep goroutine", func(t *testing.T) {
		p := tb.Start(t, tb.GoBuild{}.Build(t, "dives"))
		if share := minorsShare(t, p, "main.", "300", 600); !(share >= 0.12 && share <= 0.45) {
			t.Fatalf("minor's share is %.2f, want a quarter", share)
		}
	})
}

// minorsShare returns minor's part of the time in major and minor, whose names have a prefix.
func minorsShare(t *testing.T, p *tb.Program, prefix, rate string, ticks int) float64 {
	t.Helper()
	profile := startRecording(t, "--engine", "ptrace", "--rate", rate, p.ID())
	profile.awaitTicks(ticks)
	profile.awaitWorth(300)
	profile.interrupt()
	folded := profile.report("-f", "folded")
	major, minor := foldedCount(t, folded, prefix+"major"), foldedCount(t, folded, prefix+"minor")
	t.Logf("minor has %.0f of %.0f samples", minor, major+minor)
	return minor / (major + minor)
}

func TestProfileShowsASleeperOnlyInWallModeAndNeverWakesIt(t *testing.T) {
	p := tb.Start(t, tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"), "40", "3", "busy")
	tb.AwaitAsleep(t, p.PID, 1)
	tasks, err := procfs.Root.Sub(procfs.Path(p.PID, "task"))
	tb.Check(t, err)
	defer tasks.Close()
	runs := func() (sum uint64) {
		for tid := range tb.States(p.PID) {
			times, _ := tasks.Schedstat(tid)
			if tasks.Text(strconv.Itoa(tid)+"/comm") == "sleeper" {
				sum += times.Runs
			}
		}
		return sum
	}
	before := runs()
	// So few descriptors leave some threads without one of their own.
	wall := tb.Output(t, "sh", "-c", `ulimit -n 90 && exec "$@"`, "sh", tb.Gostack(t), "profile", "--engine", "ptrace", "--duration", "0.4", "-f", "folded", p.ID())
	if busy := foldedCount(t, wall, "spin"); busy == 0 || foldedCount(t, wall, "descend") != 40*busy {
		t.Fatalf("want 40 samples of sleepers for each of the busy thread:\n%s", wall)
	}
	cpu := tb.Run(t, "profile", "--duration", "0.4", "--mode", "cpu", "-f", "folded", p.ID()).OK(t)
	if foldedCount(t, cpu, "spin") == 0 || foldedCount(t, cpu, "spin") != foldedCount(t, cpu) {
		t.Fatalf("want only the busy thread:\n%s", cpu)
	}
	chosen := tb.Run(t, "profile", "--duration", "0.2", "--thread", "^sleeper$", "-f", "folded", p.ID()).OK(t)
	if foldedCount(t, chosen) == 0 || foldedCount(t, chosen, "descend") != foldedCount(t, chosen) {
		t.Fatalf("want only sleepers:\n%s", chosen)
	}
	if after := runs(); after != before {
		t.Fatalf("the sleepers were woken %d times", after-before)
	}
}

func TestProfileInCPUModeLeavesOutWaitsForACPU(t *testing.T) {
	// Three busy processes on one CPU are always ready, but run a third of the time at most.
	var cpus unix.CPUSet
	tb.Check(t, unix.SchedGetaffinity(0, &cpus))
	for cpu := 0; cpus.Count() > 1; cpu++ {
		cpus.Clear(cpu)
	}
	args := []string{"profile", "--mode", "cpu", "--duration", "1.5", "--rate", "200", "-f", "folded"}
	for range 3 {
		p := startStages(t)
		tb.Check(t, unix.SchedSetaffinity(p.PID, &cpus))
		args = append(args, p.ID())
	}
	const ticks = 300
	if samples := foldedCount(t, tb.Run(t, args...).OK(t)); samples == 0 || samples > 2*ticks {
		t.Fatalf("%.0f samples at %d ticks of one CPU", samples, ticks)
	}
}

func TestProfileStallStandsAloneInItsWindow(t *testing.T) {
	p := startStages(t)
	r := startRecording(t, p.ID(), "--rate", "200")
	r.awaitTicks(150)
	p.Send("stall")
	p.Expect("stalled")
	tb.AwaitAsleep(t, p.PID, 0)
	r.awaitFunction("stall")
	from := time.Now()
	r.awaitTicks(60)
	to := time.Now()
	p.Send("go on")
	p.Expect("done")
	r.awaitTicks(150)
	r.interrupt()
	start := profileRecords(t, r.text())[0].Profile.Time
	window := []string{"--from", from.Sub(start).String(), "--to", (to.Sub(start) - 30*time.Millisecond).String()}
	folded := r.report(append(window, "-f", "folded")...)
	if stalled := foldedCount(t, folded, "stall"); stalled == 0 || stalled != foldedCount(t, folded, "main") {
		t.Fatalf("want the main thread only in stall:\n%s", folded)
	}
	if whole := r.report("-f", "folded"); foldedCount(t, whole, "steady") == 0 {
		t.Fatalf("the whole profile lacks steady:\n%s", whole)
	}
	// A window saved as JSON stands on its own, though its samples were taken before it.
	cut := filepath.Join(tb.TempDir(t), "cut.jsonl")
	r.report(append(window, "-o", cut)...)
	if again := tb.Run(t, "report", cut, "-f", "folded").OK(t); again != folded {
		t.Fatalf("the saved window gives\n%s\nwant\n%s", again, folded)
	}
}

func TestProfileFollowsThreadsLibrariesChildrenAndExec(t *testing.T) {
	library := tb.Compile(t, "gcc", "stages.c", "-O2", "-g", "-DLIBRARY", "-shared", "-fPIC")
	for _, mode := range []string{"wall", "cpu"} {
		p := startStages(t)
		r := startRecording(t, p.ID(), "--tree", "--mode", mode)
		steps := [][2]string{{"load " + library, "in_library"}, {"thread", "latecomer"}, {"fork", "in_child"}, {"exec", "after_exec"}}
		if mode == "cpu" {
			steps = steps[:1]
		}
		for _, step := range steps {
			p.Send(step[0])
			p.Next()
			r.awaitFunction(step[1])
		}
		// The end of the last target ends the profile.
		tb.Check(t, syscall.Kill(-p.PID, syscall.SIGKILL))
		tb.Check(t, r.Cmd.Wait())
		folded := r.report("-f", "folded")
		for _, step := range steps {
			if foldedCount(t, folded, step[1]) == 0 {
				t.Fatalf("no %s in:\n%s", step[1], folded)
			}
		}
	}
}

func TestProfileAccountsForEveryTick(t *testing.T) {
	p := startStages(t)
	text := tb.Run(t, "profile", "--engine", "ptrace", p.ID(), "--duration", "0.5", "--rate", "200", "-f", "json").OK(t)
	records := profileRecords(t, text)
	var counted stack.Summary
	var last int64
	stacks := map[string]bool{}
	for _, r := range records {
		if tick := r.Tick; tick != nil {
			if tick.AtUS < last || tick.Weight < 1 {
				t.Fatalf("bad tick %+v", tick)
			}
			last, counted.Taken, counted.Missed, counted.PauseUS = tick.AtUS, counted.Taken+1, counted.Missed+tick.Missed, counted.PauseUS+tick.PauseUS
		}
		if r.Stack != nil {
			key := fmt.Sprint(r.Stack.Locations, r.Stack.End)
			if stacks[key] {
				t.Fatalf("stack %s is repeated", key)
			}
			stacks[key] = true
		}
	}
	end := records[len(records)-1].End
	if end.Wanted != 100 || end.Taken != counted.Taken || end.Missed != counted.Missed || end.Taken+end.Missed != 100 || end.PauseUS != counted.PauseUS || end.PauseUS == 0 {
		t.Fatalf("the end says %+v, and the ticks %+v", end, counted)
	}
	// The poller would have ended the process if its epoll_wait had been interrupted.
	p.Send("thread")
	p.Expect("done")
}

func TestProfileOwnsUpToTicksMissedWhileSuspended(t *testing.T) {
	p := startStages(t)
	r := startRecording(t, "--engine", "ptrace", p.ID(), "--rate", "100")
	tb.Check(t, r.Cmd.Process.Signal(syscall.SIGTSTP))
	tb.Eventually(t, "gostack is suspended", func() bool { return tb.States(r.PID)[r.PID] == 'T' })
	p.Send("thread") // the target is not left held
	p.Expect("done")
	time.Sleep(300 * time.Millisecond)
	tb.Check(t, r.Cmd.Process.Signal(syscall.SIGCONT))
	r.awaitFunction("latecomer")
	r.awaitTicks(3)
	r.interrupt()
	// A gap in the middle of a tick is split between that and the next.
	var before stack.Tick
	for _, record := range profileRecords(t, r.text()) {
		if tick := record.Tick; tick != nil {
			if before.Missed+tick.Missed >= 25 && before.Weight+tick.Weight > 25 {
				return
			}
			before = *tick
		}
	}
	t.Fatalf("no ticks stand for the gap:\n%s", r.report())
}

func TestProfileKilledGivesWhatItHas(t *testing.T) {
	p := startStages(t)
	r := startRecording(t, p.ID(), "--rate", "1000")
	r.awaitFunction("steady")
	tb.Check(t, r.Cmd.Process.Kill())
	_ = r.Cmd.Wait()
	result := tb.Run(t, "report", r.path)
	tb.WantText(t, result.OK(t), "steady", "cut off")
	tb.WantText(t, result.Stderr, r.path, "cut off")
	p.Send("thread")
	p.Expect("done")
}

func TestProfileInterruptedWritesItsFile(t *testing.T) {
	p := startStages(t)
	path := filepath.Join(tb.TempDir(t), "out.folded")
	profiler := tb.Launch(t, exec.Command(tb.Gostack(t), "profile", "--engine", "ptrace", "-o", path, p.ID()))
	// Only a stop makes the spinning main thread give up its CPU by itself.
	switches := func() uint64 {
		return procfs.Fields(procfs.Root.Text(procfs.Path(p.PID, "status"))).Number("voluntary_ctxt_switches")
	}
	before := switches()
	tb.Eventually(t, "it has been sampled", func() bool { return switches() > before+10 })
	tb.Check(t, profiler.Cmd.Process.Signal(syscall.SIGTERM))
	tb.Check(t, profiler.Cmd.Wait())
	data, err := os.ReadFile(path)
	tb.Check(t, err)
	tb.WantText(t, string(data), "main;steady ")
}

func TestProfileOfACommandKeepsItsOutputAndExit(t *testing.T) {
	const script = `echo out; echo err >&2; i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; sleep 0.3; exit 7`
	text := tb.Run(t, "profile", "--tree", "--rate", "500", "--", "sh", "-c", script)
	tb.WantText(t, text.Stdout, "out\nProfile of ", "Hottest functions")
	tb.WantText(t, text.Stderr, "err\n")
	lines := tb.Run(t, "profile", "-f", "json", "--", "sh", "-c", script)
	tb.WantText(t, lines.Stderr, "out\nerr\n")
	if records := profileRecords(t, lines.Stdout); text.Code != 7 || lines.Code != 7 || records[len(records)-1].End == nil {
		t.Fatalf("exit codes %d and %d, want 7", text.Code, lines.Code)
	}
	for want, args := range map[int][]string{
		0: {"--duration", "0.2", "--", "sleep", "1000"}, 1: {"--rate", "0.001", "--", "false"},
		127: {"--", "/no/such/program"}, 126: {"--", "/etc/passwd"}, 128 + 9: {"--", "sh", "-c", "kill -9 $$"},
	} {
		if r := tb.Run(t, append([]string{"profile"}, args...)...); r.Code != want {
			t.Errorf("%q: exit code %d, want %d\n%s", args, r.Code, want, r.Stderr)
		}
	}
}

func TestProfileOfACommandFollowsItsChildren(t *testing.T) {
	// The child stays until it has been seen, however late the ticks are.
	r := startRecording(t, "--tree", "--", "sh", "-c", "head -n 1; exit 0")
	tb.Eventually(t, "the child is sampled", func() bool {
		_, after, _ := strings.Cut(r.text(), `["head","-n","1"]`)
		return strings.Contains(after, `{"tick"`)
	})
	r.Send("")
	tb.Check(t, r.Cmd.Wait())
	tb.WantText(t, r.report(), `"head"`, "command: head -n 1")
}

func TestProfileSamplersAndTags(t *testing.T) {
	p := startStages(t)
	r := startRecording(t, p.ID(), "--sample", "thread,sched,memory,task,system,counters", "--tag", "env=prod", "--depth", "2")
	r.awaitTicks(5)
	r.interrupt()
	text := r.report()
	tb.WantText(t, text, "Tags: env=prod", "System: ", "memory: ", "task: 3 threads", `"poller": sched: `, "counters: ", "sleeping in read: ", "deeper than --depth")
	if folded := r.report("-f", "folded"); foldedCount(t, folded, "env=prod") != foldedCount(t, folded) {
		t.Fatalf("want the tag on every stack:\n%s", folded)
	}
}

func TestProfileKernelStacks(t *testing.T) {
	p := startStages(t)
	if kernel := procfs.Root.Text(procfs.Path(p.PID, "task/"+strconv.Itoa(tb.Thread(t, tb.Dump(t, p.ID()), "poller").TID)+"/stack")); kernel == "" {
		tb.Unsupported(t, "the right to read kernel stacks")
	}
	folded := tb.Run(t, "profile", p.ID(), "--duration", "0.1", "--kernel-depth", "2", "--thread", "poller", "-f", "folded").OK(t)
	if !regexp.MustCompile(`;poller;epoll_wait;[^;]+_\[k];[^;]+_\[k] \d+\n`).MatchString(folded) {
		t.Fatalf("want two kernel frames inside epoll_wait:\n%s", folded)
	}
}

func TestProfileCoversGoroutinesWithTheirLabels(t *testing.T) {
	p := tb.Start(t, tb.GoBuild{}.Build(t, "leaky"), "spin")
	r := startRecording(t, p.ID())
	r.awaitFunction("main.spin")
	r.awaitTicks(60)
	r.interrupt()
	folded := r.report("-f", "folded")
	waiting, spinning := foldedCount(t, folded, "[goroutines]", "tenant=acme", "main.serve"), foldedCount(t, folded, "job=crunch", "main.spin")
	// A goroutine on a thread counts once, so these are as 20 to 1.
	if waiting < 13*spinning || waiting > 30*spinning || waiting == 0 {
		t.Fatalf("%.0f samples wait and %.0f spin:\n%s", waiting, spinning, folded)
	}
	tb.WantText(t, r.report(), "goroutines read at ", "labels: tenant=acme", "chan receive")
	for _, flag := range []string{"--mode=cpu", "--goroutines=none"} {
		if folded := tb.Run(t, "profile", p.ID(), flag, "--duration", "0.2", "-f", "folded").OK(t); foldedCount(t, folded, "main.serve") > 0 || foldedCount(t, folded) == 0 {
			t.Fatalf("%s gives:\n%s", flag, folded)
		}
	}
}

// pprofShare returns a function's cumulative value in the output of pprof -top.
func pprofShare(t *testing.T, top, function string) float64 {
	t.Helper()
	for line := range strings.Lines(top) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[5] == function {
			n, err := strconv.ParseFloat(fields[3], 64)
			tb.Check(t, err)
			return n
		}
	}
	return 0
}

func TestPprofReadsOurProfile(t *testing.T) {
	program := tb.Compile(t, "gcc", "split.c", "-O2", "-g", "-Wl,--build-id=0x0123456789abcdef")
	r := startRecording(t, tb.Start(t, program, "compute", "1000").ID(), "--rate", "500", "--tag", "env=prod")
	r.awaitFunction("minor")
	r.awaitTicks(200)
	r.interrupt()
	path := r.path + ".pb.gz"
	r.report("-o", path)
	folded, top := r.report("-f", "folded"), tb.Output(t, "go", "tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0", path)
	for _, function := range []string{"major", "minor", "doze", "seconds"} {
		if got, want := pprofShare(t, top, function), foldedCount(t, folded, function); got != want || want == 0 {
			t.Errorf("pprof gives %s %.0f samples, and folded %.0f:\n%s", function, got, want, top)
		}
	}
	tb.WantText(t, tb.Output(t, "go", "tool", "pprof", "-raw", path), "wall/nanoseconds", "Period: 2000000", program+" 0123456789abcdef",
		"env:[prod]", "thread:[dozer]", fmt.Sprintf("split.c:%d", tb.Line(t, "split.c", "fgets")))
}

func TestPprofDiffShowsAGoroutineLeak(t *testing.T) {
	p, dir := tb.Start(t, tb.GoBuild{}.Build(t, "leaky")), tb.TempDir(t)
	before, after := filepath.Join(dir, "before.pprof"), filepath.Join(dir, "after.pprof")
	tb.Run(t, p.ID(), "-o", before).OK(t)
	p.Send("leak")
	p.Expect("leaked")
	tb.Run(t, p.ID(), "-o", after).OK(t)
	top := tb.Output(t, "go", "tool", "pprof", "-top", "-diff_base", before, after)
	if pprofShare(t, top, "main.leak") != 300 || pprofShare(t, top, "main.serve") != 0 {
		t.Fatalf("want 300 more in main.leak, and no change in main.serve:\n%s", top)
	}
}

func TestProfileRefusesBadUsageBeforeItStarts(t *testing.T) {
	marker := filepath.Join(tb.TempDir(t), "started")
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{2, "--rate", []string{"--rate", "0", "--", "touch", marker}},
		{2, "which process", nil},
		{2, "not both", []string{"1", "--", "touch", marker}},
		{2, ".svg", []string{"-o", marker + ".svg", "--", "touch", marker}},
		{1, "cannot write", []string{"-o", "/no/such/dir/p.html", "--", "touch", marker}},
		{1, "cannot write", []string{"-o", filepath.Dir(marker), "--", "touch", marker}},
		{1, "no such process", []string{"2147483647"}},
	} {
		r := tb.Run(t, append([]string{"profile"}, c.args...)...)
		if _, err := os.Stat(marker); r.Code != c.code || !strings.Contains(r.Stderr, c.want) || err == nil {
			t.Errorf("%q: exit code %d, started: %t\n%s", c.args, r.Code, err == nil, r.Stderr)
		}
	}
}

func TestProfileEndsWhenItsOutputDoes(t *testing.T) {
	p := startStages(t)
	if r := tb.Run(t, "profile", p.ID(), "-f", "json", "-o", "/dev/full"); r.Code != 1 || !strings.Contains(r.Stderr, "no space left") {
		t.Fatalf("exit code %d\n%s", r.Code, r.Stderr)
	}
	tb.WantText(t, tb.Output(t, "sh", "-c", `"$0" profile -f json "$1" | head -1`, tb.Gostack(t), p.ID()), `"version":1`)
}

func TestProfileShowsProgressOnlyOnATerminal(t *testing.T) {
	p := startStages(t)
	command := fmt.Sprintf("TERM=xterm %s profile --duration 0.3 -o /dev/null %s", tb.Gostack(t), p.ID())
	tb.WantText(t, tb.Output(t, "script", "-qec", command, "/dev/null"), "Ctrl-C ends", "ticks wanted")
	if r := tb.Finish(t, exec.Command("sh", "-c", command)); strings.ContainsAny(r.Stderr, "\r\x1b") {
		t.Fatalf("progress in a pipe: %q", r.Stderr)
	}
}
