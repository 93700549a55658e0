package golang_test

import (
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

var stripped = tb.GoBuild{Args: []string{fixtures.Stripped}}

// eachBuild runs a test on a fixture from every release, and for 386.
func eachBuild(t *testing.T, fixture string, test func(t *testing.T, program string)) {
	t.Helper()
	t.Parallel()
	run := func(release tb.GoRelease, name string, env ...string) {
		t.Run(string(release)+name, func(t *testing.T) {
			t.Parallel()
			build := stripped
			build.Env = env
			test(t, release.Build(t, build, fixture))
		})
	}
	for _, release := range tb.GoReleases {
		run(release, "")
	}
	run(tb.CurrentGo, "/386", "GOARCH=386")
}

func TestEveryWaitHasItsObject(t *testing.T) { eachBuild(t, "blocked", fixtures.WantLiveGoObjects) }

func TestCyclesOfLocksAreLikelyDeadlocksAndLookAlikesAreNot(t *testing.T) {
	eachBuild(t, "knots", func(t *testing.T, program string) {
		fixtures.WantKnots(t, tb.Snapshot(t, "--goroutines=all", fixtures.AwaitKnots(t, program).ID()))
	})
}

func TestHoldersAreFoundWhateverTheFlags(t *testing.T) {
	t.Parallel()
	target := fixtures.AwaitKnots(t, stripped.Build(t, "knots"))
	fixtures.WantKnots(t, tb.Snapshot(t, "--goroutines=all", "--stop=all", target.ID()))
	fixtures.WantKnots(t, tb.Snapshot(t, "--goroutines=all", "--watch=20ms", target.ID()))
	if s := tb.Snapshot(t, "--depth=1", target.ID()); len(s.LikelyDeadlocks) != 9 {
		t.Errorf("with --depth 1 there are %d likely deadlocks", len(s.LikelyDeadlocks))
	}
	unoptimized := tb.GoBuild{Args: []string{"-gcflags=-N -l"}}.Build(t, "knots")
	fixtures.WantKnots(t, tb.Snapshot(t, "--goroutines=all", fixtures.AwaitKnots(t, unoptimized).ID()))
}

func TestCoresHaveObjectsAndHolders(t *testing.T) {
	t.Parallel()
	target, printed := fixtures.StartBlocked(t, stripped.Build(t, "blocked"))
	core := tb.KernelCore(t, target)
	fixtures.WantGoObjects(t, tb.Parse(t, tb.Run(t, "core", "-f", "json", core).OK(t)).Processes[0], printed)

	core = tb.KernelCore(t, fixtures.AwaitKnots(t, stripped.Build(t, "knots")))
	fixtures.WantKnots(t, tb.Parse(t, tb.Run(t, "core", "-f", "json", "--goroutines=all", core).OK(t)))
}

func TestGlobalLocksHaveTheirNames(t *testing.T) {
	t.Parallel()
	for _, release := range tb.GoReleases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			target, _ := fixtures.StartBlocked(t, release.Build(t, tb.GoBuild{}, "blocked"))
			tb.WantText(t, tb.Run(t, target.ID()).OK(t), "waiting for sync.Mutex main.mutex, probably held by goroutine 1\n",
				"waiting for sync.RWMutex main.shop.stock,", "waiting for sync.WaitGroup main.crews.night (count 2)",
				"waiting for sync.Mutex main.shop.tills[2].mu")
		})
	}
	withoutDWARF := tb.GoBuild{Args: []string{"-ldflags=-w -s=false"}}
	target, _ := fixtures.StartBlocked(t, withoutDWARF.Build(t, "blocked"))
	tb.WantText(t, tb.Run(t, target.ID()).OK(t), "waiting for sync.RWMutex main.shop+0x8,")
}

func TestDepthLeavesTheProgramsFramesInView(t *testing.T) {
	t.Parallel()
	target, _ := fixtures.StartBlocked(t, stripped.Build(t, "blocked"))
	for depth, want := range map[string][]string{
		"1": {"main.nest"},
		"2": {"[3 frames left out]", "main.nest"},
		"4": {"[2 frames left out]", "sync.(*Cond).Wait", "main.nest", "main.nest"},
	} {
		g := fixtures.GoroutineIn(t, tb.Dump(t, "--depth", depth, target.ID()), "main.nest")
		if got := tb.Functions(g.Frames); !slices.Equal(got, want) || g.End != stack.Depth || g.Wait == nil {
			t.Errorf("--depth %s gives %q, which ends %s and waits for %v", depth, got, g.End, g.Wait)
		}
	}
}

func TestNoLinesKeepsAFunctionThatWasInlinedIntoItsWrapper(t *testing.T) {
	t.Parallel()
	target, _ := fixtures.StartBlocked(t, stripped.Build(t, "blocked"))
	fixtures.GoroutineIn(t, tb.Dump(t, "--no-lines", target.ID()), "runtime.chanrecv1", "main.inlined")
}

func TestWatchMarksGoroutines(t *testing.T) {
	t.Parallel()
	target := tb.Start(t, stripped.Build(t, "rivals"), "watched")
	tb.Eventually(t, "the goroutines have started", func() bool { return strings.Contains(tb.Run(t, target.ID()).OK(t), "[chan receive]") })
	p := tb.Dump(t, "--watch=1s", target.ID())
	if w := fixtures.GoroutineIn(t, p, "main.park").Watch; w == nil || w.Progress != stack.HasNotRun {
		t.Errorf("park: %+v", w)
	}
	for _, function := range []string{"main.tick", "main.spin"} {
		if w := fixtures.GoroutineIn(t, p, function).Watch; w == nil || w.Progress != stack.SameStack && w.Progress != stack.Moving {
			t.Errorf("%s: %+v", function, w)
		}
	}
}

func TestBusyLocksGiveNoVerdict(t *testing.T) {
	t.Parallel()
	target := tb.Start(t, stripped.Build(t, "rivals"))
	dumps, held := 0, 0
	tb.Eventually(t, "enough dumps have shown holders", func() bool {
		s := tb.Snapshot(t, "--goroutines=all", target.ID())
		tb.WantNoVerdict(t, s)
		if notes := s.Processes[0].Notes; len(notes) > 0 {
			t.Fatalf("got the notes %q", notes)
		}
		for _, g := range s.Processes[0].Goroutines {
			if g.Wait != nil && g.Wait.Kind == stack.WaitMutex {
				held += len(g.Wait.Holders)
			}
		}
		dumps++
		return dumps >= 30 && held > 0
	})
}

func TestAGoroutineHasOneRootInAWallProfile(t *testing.T) {
	t.Parallel()
	target := tb.Start(t, stripped.Build(t, "rivals"), "watched")
	folded := tb.Run(t, "profile", "--mode=wall", "--duration=1s", "-f", "folded", target.ID()).OK(t)
	// The main goroutine is always on a thread, and park never is.
	for function, root := range map[string]string{"main.main;": "runtime.main;", "main.park": "", "main.spin": "", "main.repeat": ""} {
		seen := false
		for line := range strings.Lines(folded) {
			if before, _, found := strings.Cut(line, function); found && !strings.Contains(before, ";main.") {
				seen = true
				if !strings.HasSuffix(before, ";[goroutines];"+root) {
					t.Errorf("%s is under %s", function, before)
				}
			}
		}
		if !seen {
			t.Errorf("%s is missing from\n%s", function, folded)
		}
	}
}
