package hangs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func startPool(t *testing.T) *tb.Program {
	t.Helper()
	return tb.StartAsleep(t, tb.Compile(t, "g++", tb.Fixture("hangs/pool.cc"), "-g", "-O2"), "an argument")
}

func TestOneProcessReadInManyWays(t *testing.T) {
	t.Parallel()
	pool := startPool(t)
	saved := filepath.Join(tb.TempDir(t), "dump.json")
	tb.Run(t, "-o", saved, pool.ID()).OK(t)
	for name, c := range map[string]struct {
		flags       []string
		want, never []string
	}{
		"plain":   {want: []string{`"an argument"`, "\nSummary of process "}},
		"no args": {flags: []string{"--no-args"}, never: []string{"an argument"}},
		"brief": {
			flags: []string{"--brief"}, never: []string{"futex_wait", "start_thread"},
			want: []string{"\nThreads: 64 (LWP ", "\nThreads: 2 (LWP ", "lock_guard", " shop::move () at ", "\nDeadlock: "},
		},
		"focus":  {flags: []string{"--focus", "shop::move"}, want: []string{", 2 of 67 threads, "}, never: []string{"shop::idle"}},
		"ignore": {flags: []string{"--ignore", "::idle", "--ignore", "::move"}, want: []string{", 1 of 67 threads, ", "\nDeadlock: "}, never: []string{"shop::idle"}},
		"own":    {flags: []string{"--own", "std_mutex.h"}, want: []string{"(std_mutex.h:"}},
		"page":   {flags: []string{"-f", "html"}, want: []string{`"summary":["Summary of process `, "64 threads at shop::idle"}},
	} {
		for _, source := range [][]string{{pool.ID()}, {"report", saved}} {
			text := tb.Run(t, append(source, c.flags...)...).OK(t)
			tb.WantText(t, text, c.want...)
			for _, part := range c.never {
				if strings.Contains(text, part) {
					t.Errorf("%s of %s has %q:\n%s", name, source, part, text)
				}
			}
		}
	}
	tb.WantText(t, tb.Run(t, "--thread", pool.ID(), pool.ID()).OK(t), ", 1 of 67 threads, ")
	if text := tb.Run(t, "--stop", "none", pool.ID()).OK(t); strings.Count(text, "read in place") != 1 {
		t.Errorf("want \"read in place\" once in:\n%s", text)
	}
	for _, source := range [][]string{{pool.ID()}, {"report", saved}} {
		fixtures.WantRefusal(t, tb.Run(t, append(source, "--focus", "nowhere")...), 1, "--focus")
		fixtures.WantRefusal(t, tb.Run(t, append(source, "--goroutine", "3")...), 1, "--goroutine")
		fixtures.WantRefusal(t, tb.Run(t, append(source, "--own", "(")...), 2, "--own")
	}
}

func TestScriptsReadTheSameWithASummary(t *testing.T) {
	t.Parallel()
	text := tb.Run(t, startPool(t).ID()).OK(t)
	if verdicts := regexp.MustCompile(`(?m)^\s*Deadlock:`).FindAllString(text, -1); len(verdicts) != 1 {
		t.Errorf("want one verdict in:\n%s", text)
	}
	counts := func(dump string) string {
		path := filepath.Join(tb.TempDir(t), "dump.txt")
		tb.Check(t, os.WriteFile(path, []byte(dump), 0o644))
		return tb.Output(t, "pt-pmp", path)
	}
	stacks, _, found := strings.Cut(text, "\nSummary of ")
	if with, without := counts(text), counts(stacks); !found || with != without || !strings.Contains(with, " 64 ") {
		t.Errorf("pt-pmp counts\n%s\nwith the summary, and without it\n%s", with, without)
	}
}

func TestGroupMergesAcrossProcesses(t *testing.T) {
	t.Parallel()
	first, second := startPool(t).ID(), startPool(t).ID()
	for _, flag := range []string{"--group", "--brief"} {
		text := tb.Run(t, flag, first, second).OK(t)
		tb.WantText(t, text, "Process "+first+" ", "\nProcess "+second+" ", "\nThreads: 128 (LWP ", "\n    in 2 processes: ", `2 processes "pool": 128 threads at shop::idle`)
	}
}

func TestGoroutineChoosesOneOfAGroup(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.GoBuild{Test: true}.Build(t, "hangs/barrier"), "-test.timeout=1h")
	senders := tb.Dump(t, target.ID()).Goroutines[0].IDs
	if len(senders) != 5 {
		t.Fatalf("the largest group is %v", senders)
	}
	id := strconv.FormatUint(senders[3], 10)
	text := tb.Run(t, "--goroutine", id, "--goroutine", "1", target.ID()).OK(t)
	tb.WantText(t, text, "\nGoroutine "+id+" [chan send", "\nGoroutine 1 [", " threads, 2 of ")
	if headers := strings.Count(text, "\nGoroutine") + strings.Count(text, "\nThread"); headers != 2 {
		t.Errorf("want two stacks in:\n%s", text)
	}
}

func TestAProfileOfNothingChosenIsAnError(t *testing.T) {
	t.Parallel()
	pid := fixtures.Sleeper(t).ID()
	for _, c := range []struct {
		flags, message string
		code           int
	}{
		{"--thread nowhere", "no thread matches --thread", 1},
		{"--thread nowhere --mode cpu", "no thread matches --thread", 1},
		{"--thread nowhere --mode cpu --engine ptrace", "no thread matches --thread", 1},
		{"--focus nowhere", "no stack is left by --focus", 1},
		{"--ignore main", "no stack is left by --ignore", 1},
		// The thread is there, and only sleeps.
		{"--thread chain --mode cpu", "no samples: ", 0},
	} {
		r := tb.Run(t, append(strings.Fields("profile -d 0.3 --no-lines -f folded "+c.flags), pid)...)
		if r.Code != c.code || r.Stdout != "" || !strings.Contains(r.Stderr, c.message) {
			t.Errorf("%s: got %+v, want exit code %d and %q", c.flags, r, c.code, c.message)
		}
	}
}

func TestTheHintComesOnceAndOnlyWhereNamesWouldHelp(t *testing.T) {
	t.Parallel()
	stripped := tb.Compile(t, "gcc", tb.Fixture("hangs/fullpipe.c"), "-s")
	if r := tb.Run(t, "--tree", tb.StartAsleep(t, stripped).ID()); strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, stripped+": some frames have no name") {
		t.Errorf("got %q", r.Stderr)
	}
	// The shell is stripped too, but it only waits for the user's program.
	shell := tb.Launch(t, exec.Command(tb.Tool(t, "sh"), "-c", tb.Compile(t, "gcc", tb.Fixture("hangs/silent.c"), "-g")+"; true"))
	shell.Expect("ready")
	tb.AwaitAsleep(t, shell.PID, 0)
	awaitQuiet(t, shell.PID, 0)
	if r := tb.Run(t, "--tree", shell.ID()); r.Stderr != "" {
		t.Errorf("got %q", r.Stderr)
	}
}

func TestTheDemoShowsItsAnswerOnOneScreen(t *testing.T) {
	t.Parallel()
	const source = "../../internal/cli/demo/demo.go"
	text := tb.Run(t, "demo").OK(t)
	_, summary, _ := strings.Cut(text, "\nSummary of ")
	party := fmt.Sprintf(` +goroutine \d+ at demo.transfer \(demo.go:%d\) .*, probably held by goroutine \d+\n`, tb.Line(t, source, "\tto.Lock()"))
	verdict := regexp.MustCompile(`Likely deadlock in process \d+ "bank":\n` + party + party)
	if strings.Count(text, "\nLikely deadlock: ") != 1 || !verdict.MatchString(summary) {
		t.Errorf("want the verdict at the top and in the summary:\n%s", text)
	}
	if lines := strings.Count(text, "\n"); lines > screen {
		t.Errorf("it has %d lines:\n%s", lines, text)
	}
}
