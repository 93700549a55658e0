package trigger

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gostack/internal/profile"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

const period = 10 * time.Millisecond

// A scene plays the samples of one thread to a watch for stall=200ms.
type scene struct {
	history *history.History
	catalog *profile.Catalog
	watch   *Watch
	now     time.Duration
	saved   []*stack.Incident
}

func newScene() *scene {
	s := &scene{history: history.New(time.Second)}
	s.catalog = profile.NewCatalog(s.history.Add)
	s.watch = NewWatch(s.history, Options{
		Conditions: []Condition{{Cause: stack.CauseStall, Length: 200 * time.Millisecond}},
		Keep:       time.Minute, Period: period, Dump: func() *stack.Snapshot { return nil },
	})
	s.history.OnTick = s.watch.See
	const noRealProcess = 1 << 23
	s.history.Add(&stack.Record{Process: &stack.Program{ID: 1, PID: noRealProcess, Name: "shop"}})
	s.history.Add(&stack.Record{Thread: &stack.Track{ID: 1, Process: 1, TID: 7, Name: "shop"}})
	return s
}

// sample takes the functions of a stack from the outermost in. Each calls the next from a line of its own.
func (s *scene) sample(calls string, sample stack.Sample) {
	var frames []stack.Frame
	names := strings.Fields(calls)
	line := 1
	for i := len(names) - 1; i >= 0; i-- {
		frames = append(frames, stack.Frame{Function: names[i], File: "shop.c", Line: line, Module: "/srv/shop"})
		line = int(names[i][0])
	}
	sample.Thread = 1
	sample.Stack = s.catalog.Stack(frames, nil, stack.Complete)
	s.tick(stack.Tick{Samples: []stack.Sample{sample}})
}

func (s *scene) tick(t stack.Tick) {
	s.now += period
	t.AtUS = s.now.Microseconds()
	t.Weight = 1
	s.history.Add(&stack.Record{Tick: &t})
	if incident := s.watch.Update(s.now); incident != nil {
		s.saved = append(s.saved, incident)
	}
}

func (s *scene) run(calls string, ticks int) {
	for range ticks {
		s.sample(calls, stack.Sample{State: "running", Clues: stack.Clues{Ran: period}})
	}
}

// block is one sleep.
func (s *scene) block(calls string, how stack.Sample, ticks int) {
	s.sample(calls, how)
	for range ticks - 1 {
		s.tick(stack.Tick{Same: [][2]int{{1, 1}}})
	}
}

func sleepIn(syscall string) stack.Sample { return stack.Sample{State: "sleeping", Syscall: syscall} }

func (s *scene) idle(ticks int) { s.block("main loop epoll", sleepIn("epoll_wait"), ticks) }

// serve draws each sample from a loop that is in its wait for some share of the time.
func (s *scene) serve(random *rand.Rand, waiting float64, ticks int) {
	work := []string{"main loop input parse", "main loop input command set", "main loop input command get", "main loop output"}
	for range ticks {
		if random.Float64() < waiting {
			s.idle(1)
		} else {
			s.run(work[random.IntN(len(work))], 1)
		}
	}
}

func (s *scene) want(t *testing.T, culprits ...string) {
	t.Helper()
	s.idle(400)
	var got []string
	for _, incident := range s.saved {
		got = append(got, string(incident.Stall.Kind)+" "+incident.Stall.Place.Function)
	}
	if strings.Join(got, ", ") != strings.Join(culprits, ", ") {
		t.Fatalf("want the stalls %q; got %q", culprits, got)
	}
}

func TestLoadIsNoStallAndHidesNone(t *testing.T) {
	for _, waiting := range []float64{0.5, 0.05, 0} {
		random := rand.New(rand.NewPCG(1, 2))
		s := newScene()
		s.idle(100)
		const threeMinutes = 18000
		s.serve(random, waiting, threeMinutes)
		s.run("main loop input command keys", 50)
		s.serve(random, waiting, 100)
		s.want(t, "away keys")
	}
}

func TestStallHasItsStartAndLength(t *testing.T) {
	s := newScene()
	s.idle(100)
	s.run("main loop input parse", 5)
	s.block("main loop output", sleepIn("write"), 45)
	s.want(t, "away output")
	if got := *s.saved[0].Stall; got.StartUS != 1e6 || got.LengthUS != 500e3 || !got.Ended || got.Doing != "write" || got.Home.Function != "epoll" {
		t.Fatalf("want 500 ms from 1 s on, in write; got %+v", got)
	}
}

func TestShortAbsenceIsNoStall(t *testing.T) {
	s := newScene()
	s.idle(100)
	s.run("main loop input command keys", 19)
	s.want(t)
}

func TestMissedTicksAreNoStall(t *testing.T) {
	s := newScene()
	s.idle(100)
	for range 3 {
		s.run("main loop input parse", 1)
		s.now += time.Second
	}
	s.want(t)
}

func TestWaitingForACPUIsNoStall(t *testing.T) {
	s := newScene()
	s.idle(100)
	s.run("main loop input parse", 2)
	for i := range 300 {
		// Ticks are not evenly spaced.
		s.now += time.Duration(i%2) * period
		s.sample("main loop input parse", stack.Sample{State: "running", Clues: stack.Clues{Ran: period / 100}})
	}
	s.want(t)
}

func TestStallIsSeenWithAThirdOfACPU(t *testing.T) {
	s := newScene()
	s.idle(100)
	for range 50 {
		s.sample("main loop input parse", stack.Sample{State: "running", Clues: stack.Clues{Ran: period / 3}})
	}
	s.want(t, "away parse")
}

func TestWorkerIsWatchedOnlyOnceItHasComeBack(t *testing.T) {
	s := newScene()
	s.block("worker take", sleepIn("futex"), 500)
	s.run("worker first_job", 100)
	for range 10 {
		s.block("worker take", sleepIn("futex"), 10)
		s.run("worker short_job", 2)
	}
	s.run("worker long_job", 100)
	s.block("worker take", sleepIn("futex"), 100)
	if len(s.saved) != 1 || s.saved[0].Stall.Place.Function != "long_job" {
		t.Fatalf("want only the stall in long_job; got %d", len(s.saved))
	}
}

func TestLockAndDStateNeedNoHabit(t *testing.T) {
	onLock := sleepIn("futex")
	onLock.Clues.Awaited = stack.WaitMutex
	s := newScene()
	s.block("main reserve", onLock, 3000)
	s.run("main compute", 100)
	s.block("main flush", stack.Sample{State: "uninterruptible", Syscall: "fsync"}, 30)
	s.want(t, "lock reserve", "uninterruptible flush")
}

func TestThreadThatMovesToAnotherLoopIsWatchedThere(t *testing.T) {
	s := newScene()
	s.idle(100)
	for range 200 {
		s.block("main other wait", sleepIn("read"), 10)
	}
	s.run("main other slow", 50)
	s.block("main other wait", sleepIn("read"), 100)
	// The return to its first loop is no stall.
	s.want(t, "away wait", "away slow")
}

func TestStraySamplesDoNotSplitAStall(t *testing.T) {
	presumed := sleepIn("epoll_wait")
	presumed.Clues.Presumed = true
	s := newScene()
	s.idle(100)
	for range 5 {
		s.run("main loop input command keys", 100)
		s.sample("main loop epoll", presumed)
		s.run("keys", 1)
		s.run("main loop output", 1)
	}
	s.want(t, "away keys")
}

func TestCallOnTheLineOfTheWaitIsNotTheWait(t *testing.T) {
	s := newScene()
	// The C library's frames are not part of a route, so its innermost is the line that makes both calls.
	at := func(callee stack.Frame, sample stack.Sample) {
		sample.Thread = 1
		sample.Stack = s.catalog.Stack([]stack.Frame{callee, {Function: "main", File: "shop.c", Line: 4}}, nil, stack.Complete)
		s.tick(stack.Tick{Samples: []stack.Sample{sample}})
	}
	for i := range 300 {
		if i >= 100 && i < 150 {
			at(stack.Frame{Function: "handle", File: "shop.c", Line: 9}, stack.Sample{State: "running", Clues: stack.Clues{Ran: period}})
		} else {
			at(stack.Frame{Function: "poll", Module: "/lib/libc.so.6"}, sleepIn("poll"))
		}
	}
	if len(s.saved) != 1 || s.saved[0].Stall.Place.Function != "handle" {
		t.Fatalf("want one stall, in handle; got %d", len(s.saved))
	}
}
