package leaks_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

func TestLiveProcessIsSearchedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, stripped.Build(t, "hoard"), "rest")
	if p := tb.Dump(t, target.ID()); p.LeakSearch != nil || p.Leaks != nil {
		t.Errorf("a plain dump searched for leaks: %+v", p.LeakSearch)
	}
	fixtures.WantRefusal(t, tb.Run(t, "--leaks", "--stop", "none", target.ID()), 2, "--leaks holds all threads")

	// The search is of the whole process, whichever part of it is shown.
	for _, flags := range [][]string{{"--thread", target.ID()}, {"--goroutines", "none"}, {"--stop", "all"}} {
		p := tb.Dump(t, append(flags, "--leaks", target.ID())...)
		wantOnlyLeak(t, fixtures.Leaked(t, p), 1)
		if p.LeakSearch.PauseUS == 0 || p.LongestPauseUS == 0 || p.LeakSearch.CopiedBytes == 0 {
			t.Errorf("%q: the search cost nothing: %+v", flags, p.LeakSearch)
		}
	}
}

func TestOtherLanguagesAreNotHeld(t *testing.T) {
	t.Parallel()
	if p := tb.Dump(t, "--leaks", fixtures.Sleeper(t).ID()); p.LeakSearch != nil || len(p.Notes) > 0 {
		t.Errorf("got %+v and %q", p.LeakSearch, p.Notes)
	}
}

func TestLeaksAreWordedLiveAndOnceSaved(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, stripped.Build(t, "wakeable"))
	saved := filepath.Join(tb.TempDir(t), "dump.json")
	tb.Run(t, "--leaks", "-o", saved, target.ID()).OK(t)
	for _, text := range []string{tb.Run(t, "--leaks", target.ID()).OK(t), tb.Run(t, "report", saved).OK(t)} {
		for _, pattern := range []string{
			`Leak: 3 goroutines at main.leakSend \(main.go:\d+\) can never wake: nothing else can reach the chan main.reply that they send to`,
			`Leak: goroutine \d+ at main.leakReceive .*: nothing else can reach the chan int that it receives from`,
			`Leak: .* at main.leakSelect .*: nothing else can reach any channel that it selects on`,
			`Leak: .* at main.leakWaitGroup .*: nothing else can reach the sync.WaitGroup that it waits for`,
			`Leak: .* at main.leakNilChannel .*: it waits on a nil channel`,
			`    searched .* for leaks, with all threads held for .*: found 18 goroutines`,
		} {
			if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(text) {
				t.Fatalf("want %s in:\n%.5000s", pattern, text)
			}
		}
	}
}

func TestLeakedMainGoroutineLeadsTheSummary(t *testing.T) {
	t.Parallel()
	text := tb.Run(t, "--leaks", tb.StartAsleep(t, stripped.Build(t, "hoard"), "stuck").ID()).OK(t)
	_, summary, _ := strings.Cut(text, "\nSummary of ")
	tb.WantText(t, strings.Split(summary, "\n")[1], "goroutine 1 at main.leak", "can never wake")
}

func TestRunSearchesOnlyAJobThatItEnds(t *testing.T) {
	t.Parallel()
	for signal, wantLeak := range map[syscall.Signal]bool{syscall.SIGQUIT: false, syscall.SIGTERM: true} {
		log, err := os.Create(filepath.Join(tb.TempDir(t), "log"))
		tb.Check(t, err)
		cmd := exec.Command(tb.Gostack(t), "run", "--", stripped.Build(t, "hoard"), "rest")
		cmd.Stderr = log
		run := tb.Launch(t, cmd)
		tb.Check(t, log.Close())
		run.Expect("ready")
		for _, pid := range procfs.Descendants(run.PID) {
			tb.AwaitAsleep(t, pid, 0)
		}
		tb.Check(t, syscall.Kill(run.PID, signal))
		var text []byte
		tb.Eventually(t, "the dump is written", func() bool {
			text, _ = os.ReadFile(log.Name())
			return bytes.Contains(text, []byte("\nSummary of "))
		})
		if bytes.Contains(text, []byte("\nLeak: ")) != wantLeak {
			t.Errorf("after %v, the log has:\n%s", signal, text)
		}
	}
}
