package profile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// profileOfSlower profiles a build of slower.c for some ticks.
func profileOfSlower(t *testing.T, rate string, ticks int, flags ...string) string {
	t.Helper()
	p := tb.Start(t, tb.Compile(t, "gcc", "slower.c", append([]string{"-O2", "-g"}, flags...)...))
	// This engine takes a fresh stack at each tick, however little CPU the thread gets.
	r := startRecording(t, "--engine", "ptrace", "--rate", rate, p.ID())
	r.awaitTicks(ticks)
	r.awaitWorth(400)
	r.interrupt()
	tb.Check(t, p.Cmd.Process.Kill())
	return r.path
}

// firstRow returns the first row of a comparison's first table.
func firstRow(text string) string {
	_, rows, _ := strings.Cut(text, "       now  ")
	return strings.Split(rows+"\n\n", "\n")[1]
}

func TestBaseFindsTheSlowerFunctionOfAnotherBuild(t *testing.T) {
	old, again := profileOfSlower(t, "299", 900), profileOfSlower(t, "199", 400)
	slower := profileOfSlower(t, "399", 900, "-DRENDER=4")
	for _, mode := range []string{"wall", "cpu"} {
		text := tb.Run(t, "report", "--mode", mode, "--base", old, slower).OK(t)
		if !regexp.MustCompile(`^ +\+.*  render  \(mostly in burn, under handle\)$`).MatchString(firstRow(text)) {
			t.Errorf("want render first in:\n%s", text)
		}
		tb.WantText(t, tb.Run(t, "report", "--mode", mode, "--base", old, again).OK(t), "\nNo change beyond chance.\n")
	}
}

// inRounds makes a profile of a thread that goes round some functions, with a tick for each letter.
func inRounds(header *stack.Header, round string, ticks int) *madeProfile {
	m := makeProfileWith(header, "app", "worker")
	var samples []stack.Sample
	for _, letter := range round {
		samples = append(samples, m.sample(1, "running", "main", string(letter)))
	}
	for i := range ticks {
		m.tick(1, samples[i%len(samples)])
	}
	return m
}

func TestBaseScalesTheBaseAndCancelsChanceInEveryFormat(t *testing.T) {
	// a goes from 10% to 40% and b the other way. c and d differ by one sample in 100.
	old := inRounds(madeHeader(), strings.Repeat("abbbbcccdd", 9)+"abbbbccddd", 4000).save(t)
	now := inRounds(madeHeader(), "aaaabcccdd", 1000).save(t)
	if got, want := tb.Run(t, "report", "--base", old, now, "-f", "folded").OK(t), "main;a 100 400\nmain;b 400 100\nmain;c 300 300\nmain;d 200 200\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	tb.Run(t, "report", "--base", old, now, "-o", now+".pprof").OK(t)
	top := tb.Output(t, "go", "tool", "pprof", "-top", "-sample_index=samples", now+".pprof")
	if pprofShare(t, top, "a") != 300 || pprofShare(t, top, "b") != -300 || pprofShare(t, top, "c") != 0 {
		t.Errorf("want 300 more in a, 300 fewer in b, and no change in c:\n%s", top)
	}
	tb.WantText(t, top, "of 1000 total")
}

func TestBaseCallsOneLongSpellDoubtful(t *testing.T) {
	old := inRounds(madeHeader(), strings.Repeat("a", 300)+strings.Repeat("b", 700), 1000).save(t)
	now := inRounds(madeHeader(), strings.Repeat("a", 500)+strings.Repeat("b", 500), 1000).save(t)
	tb.WantText(t, tb.Run(t, "report", "--base", old, now).OK(t), "No change beyond chance.", "May be chance", "+0.200     0.300     0.500  a")
}

func TestBaseMatchesUnnamedFunctionsOnlyWithinABuild(t *testing.T) {
	made := func(buildID string, offset stack.Address) string {
		m := makeProfile("app", "worker")
		m.add(stack.Record{Module: &stack.Object{ID: 1, Module: stack.Module{Path: "/srv/app", BuildID: buildID}}})
		m.add(stack.Record{Location: &stack.Location{ID: 1, Module: 1, Frames: []stack.Frame{{Module: "/srv/app", Offset: offset}}}})
		m.add(stack.Record{Stack: &stack.Path{ID: 1, Locations: []int{1}, End: stack.Complete}})
		m.tick(500, stack.Sample{Thread: 1, Stack: 1, State: "running"})
		return m.save(t)
	}
	old := made("aa", 0x100)
	tb.WantText(t, tb.Run(t, "report", "--base", old, made("aa", 0x200)).OK(t), "+1.000     0.000     1.000  app+0x200")
	tb.WantText(t, tb.Run(t, "report", "--base", old, made("bb", 0x200)).OK(t), "No change", "not have the same build of app")
}

func TestBaseShowsWhichGoroutinesPiledUp(t *testing.T) {
	p, dir := tb.Start(t, tb.GoBuild{}.Build(t, "leaky")), tb.TempDir(t)
	before, after := filepath.Join(dir, "before.json"), filepath.Join(dir, "after.json")
	tb.Run(t, p.ID(), "-o", before).OK(t)
	p.Send("leak")
	p.Expect("leaked")
	tb.Run(t, p.ID(), "-o", after).OK(t)
	// With --focus, nothing is left of the base.
	for _, flag := range []string{"--format=text", "--focus=main.leak"} {
		text := tb.Run(t, "report", "--base", before, after, flag).OK(t)
		tb.WantText(t, firstRow(text), "+300         0       300  goroutines at main.leak (main.go:", "[chan receive]")
		tb.WantText(t, text, "\n300 more goroutines:\n", " main.leak () at ")
		if strings.Contains(text, "main.serve") {
			t.Errorf("main.serve has not changed:\n%s", text)
		}
	}
	tb.WantText(t, tb.Run(t, "report", "--base", after, before).OK(t), "Fewer:\n", "-300")
	tb.WantText(t, tb.Run(t, "report", "--base", after, after).OK(t), "No change")
}

func TestBaseRefusesDifferentUnitsAndNamesBoth(t *testing.T) {
	made := func(mode stack.Mode, event string) string {
		header := madeHeader()
		header.Mode, header.Event = mode, event
		return inRounds(header, "a", 10).save(t)
	}
	wall, faults, dump := made(stack.Wall, ""), made(stack.Events, "page-faults"), tb.Fixture("saved/dump-v1.json")
	folded := wall + ".folded"
	tb.Run(t, "report", faults, "-o", folded).OK(t)
	for _, test := range [][4]string{
		{wall, "wall time", made(stack.CPU, ""), "CPU time; --mode cpu"},
		{faults, "page-faults events", made(stack.Events, "cycles"), "cycles events"},
		{folded, "page-faults events", wall, "wall time"},
		{wall, "wall time", dump, "the threads and goroutines of a dump"},
	} {
		r := tb.Run(t, "report", "--base", test[0], test[2])
		tb.WantText(t, r.Stderr, test[0]+" counts "+test[1], test[2]+" counts "+test[3])
		if r.Code != 1 || r.Stdout != "" {
			t.Errorf("%q: exit code %d\n%s", test, r.Code, r.Stdout)
		}
	}
	saved, err := os.ReadFile(wall)
	tb.Check(t, err)
	for want, args := range map[string][]string{
		"no JSON":        {"--base", wall, wall, "-f", "json"},
		"standard input": {"--base", "-", "-"},
		"the same file":  {"--base", wall, faults, "-f", "text", "-o", wall},
	} {
		r := tb.Run(t, append([]string{"report"}, args...)...)
		if now, _ := os.ReadFile(wall); r.Code != 2 || !strings.Contains(r.Stderr, want) || string(now) != string(saved) {
			t.Errorf("%q: exit code %d\n%s", args, r.Code, r.Stderr)
		}
	}
}
