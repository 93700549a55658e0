package profile_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

func TestReportChoosesThreadsAndRunningSamples(t *testing.T) {
	const main, unnamed = "env=prod;shop;main;checkout;price 3\n", "env=prod;shop;[incomplete: depth];shop+0x2000 1\n"
	const pool = "env=prod;shop;worker 4\n"
	profile := savedText(t, "profile-v1.jsonl")
	for flags, want := range map[string]string{
		"--thread 101":                    pool,
		"--thread ^pool":                  pool,
		"--thread 100 --thread 101":       unnamed + main + pool,
		"--mode cpu":                      unnamed + main,
		"--mode cpu --focus cart.c":       main,
		"--mode wall --ignore pool.c":     unnamed + main,
		"--thread pool --from 20ms":       "env=prod;shop;worker 2\n",
		"--thread shop --ignore checkout": unnamed,
	} {
		// What is saved after the choice is still a good file.
		saved := reportOn(t, profile, append(strings.Fields(flags), "-f", "json")...).OK(t)
		if got := reportOn(t, saved, "-f", "folded").OK(t); got != want {
			t.Errorf("%s: got\n%swant\n%s", flags, got, want)
		}
	}
	dump := reportOn(t, savedText(t, "dump-v1.json"), "--thread", "4243").OK(t)
	if tb.WantText(t, dump, "1 of 3 threads", "(LWP 4243 "); strings.Contains(dump, "(LWP 4244 ") {
		t.Errorf("another thread is shown:\n%s", dump)
	}
}

func TestReportRefusesAChoiceThatItsFilesCannotMeet(t *testing.T) {
	wall := savedText(t, "profile-v1.jsonl")
	for _, test := range []struct {
		input, flags, want string
		code               int
	}{
		{wall, "--thread nobody", "no thread matches --thread", 1},
		{wall, "--thread pool --mode cpu", "no stack is left by --thread and --mode cpu", 1},
		{savedText(t, "dump-v1.json"), "--mode cpu", "no stack is left by --mode cpu", 1},
		{strings.Replace(wall, `"wall"`, `"cpu"`, 1), "--mode wall", "recorded in cpu mode", 2},
		{wall, "--thread (", "missing closing )", 2},
		{wall, "--from 25:00", "a time of day such as", 2},
		{wall, "--from 10:05 --to 10:01", "later than", 2},
		{"main;a 1\n", "--thread a", "folded stacks, which lack", 2},
		{"main;a 1\n", "-f json", "folded stacks, which lack", 2},
		{"main;a 1\n", tb.Fixture("saved/profile-v1.jsonl"), "different things", 1},
	} {
		if r := reportOn(t, test.input, strings.Fields(test.flags)...); r.Code != test.code || !strings.Contains(r.Stderr, test.want) || r.Stdout != "" {
			t.Errorf("%s: exit code %d\n%s%s", test.flags, r.Code, r.Stderr, r.Stdout)
		}
	}
}

func TestReportTakesTimesOfDay(t *testing.T) {
	path := twoThreads().save(t)
	report := func(flags ...string) tb.Result {
		cmd := exec.Command(tb.Gostack(t), append([]string{"report", path, "-f", "folded", "--focus", "parse"}, flags...)...)
		cmd.Env = append(os.Environ(), "TZ=Asia/Tokyo")
		return tb.Finish(t, cmd)
	}
	for _, from := range []string{"1.2", "19:00:01.2", "10:00:01.2Z", "11:00:01.2+01:00", "2026-01-05 19:00:01.2", "2026-01-05T10:00:01.2Z"} {
		if got := report("--from", from, "--to", "19:01").OK(t); got != "app;main;parse;alloc 30\n" {
			t.Errorf("--from %s: got %q", from, got)
		}
	}
	tb.WantText(t, report("--from", "10:00", "--to", "10:01").Stderr, "no tick lies in the window", "from 2026-01-05T19:00:00+09:00 to 2026-01-05T19:00:02+09:00")
}

func TestReportReadsFoldedStacks(t *testing.T) {
	const ours = "env=prod;shop;[goroutines];worker 12\nenv=prod;shop;a\\x3bb [guessed];read;ksys_read_[k] 1\nenv=prod;shop;main;operator new 3\n"
	for _, text := range []string{ours, "[page-faults events];app;touch 62\n", "{main};Cart::add 7\n"} {
		for _, form := range []string{text, gzipped(text), "\ufeff# a comment\r\n\r\n" + strings.ReplaceAll(text, "\n", " \r\n")} {
			if got := reportOn(t, form, "-f", "folded").OK(t); got != text {
				t.Errorf("got\n%swant\n%s", got, text)
			}
		}
	}
	tb.WantText(t, reportOn(t, ours+ours, "--ignore", "worker").OK(t), "Hottest functions (8 samples)", "   75.0%   75.0%         6  operator new")
	for text, want := range map[string]string{
		"main;a 1\nmain;b\n":       ":2: a line of folded stacks ends with",
		"main;a 1\nmain;b 1,024\n": `:2: the count is "1,024"`,
		"main;a 1\rmain;b 2\r":     ":1: it has a carriage return",
		"// saved 2026-01-05\n{}":  ":1: not a dump or a profile",
		"main;a 0.5\n":             `:1: the count is "0.5"`,
		"main;a -3\n":              `:1: the count is "-3"`,
		"main;a 1 2\nmain;b 3 4\n": ":1: each line ends with two counts",
		"[x events];a 1\nb 1\n":    ":2: it counts samples, and the lines before it count x events",
	} {
		if r := reportOn(t, text); r.Code != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%q: exit code %d\n%s", text, r.Code, r.Stderr)
		}
	}
}

func TestAWallProfileShowsRunningAndWaitingApart(t *testing.T) {
	r := startRecording(t, tb.Start(t, tb.GoBuild{}.Build(t, "leaky"), "spin").ID())
	r.awaitFunction("main.spin")
	r.awaitTicks(30)
	r.interrupt()
	text := r.report()
	for title, first := range map[string]string{"Running": `main.spin`, "Waiting": `main.serve  \(chan receive\)`, "Hottest functions": `main.serve`} {
		if !regexp.MustCompile(`\n` + title + ` \(.*\n.*\n.*  ` + first + `\n`).MatchString(text) {
			t.Errorf("want %s first under %s in:\n%s", first, title, text)
		}
	}
	_, tables, _ := strings.Cut(text, "\nWaiting (")
	tables, _, _ = strings.Cut(tables, "#0")
	if strings.Contains(tables, "runtime.gopark") || strings.Contains(tables, "runtime.goexit") {
		t.Errorf("the runtime's frames are among the hottest:\n%s", text)
	}
}
