package java_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func startWaits(t *testing.T, jdk tb.JDK, flags []string, args ...string) *tb.Program {
	t.Helper()
	cmd := jdk.Command(t, "java/Waits.java", append([]string{"-Xmx64m", "-XX:-UsePerfData"}, flags...), args...)
	cmd.Dir = tb.TempDir(t)
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	return target
}

// named returns the thread that Java has a name for.
func named(t *testing.T, p *stack.Process, name string) *stack.Thread {
	t.Helper()
	i := slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return thread.RuntimeName == name })
	if i < 0 {
		t.Fatalf("no thread is called %q, and the notes are %q", name, p.Notes)
	}
	return p.Threads[i]
}

// withNames puts the names of threads in place of their ids, and drops the ids of processes.
func withNames(p *stack.Process, text string) string {
	for _, thread := range p.Threads {
		text = regexp.MustCompile(`LWP `+strconv.Itoa(thread.TID)+`\b`).ReplaceAllLiteralString(text, thread.RuntimeName)
	}
	return regexp.MustCompile(`process \d+( "cat")?`).ReplaceAllString(text, "process N")
}

// everyWait has the state and the wait of the threads of Waits.java, as its source gives them.
var everyWait = map[string]string{
	"post":          "WAITING for ReentrantLock Waits.audit, held by review",
	"review":        "BLOCKED for the monitor of Waits.ledger, held by post",
	"stock-1":       "BLOCKED for the monitor of Waits.stock, held by stock-owner",
	"stock-2":       "BLOCKED for the monitor of Waits.stock, held by stock-owner",
	"hashed":        "BLOCKED for the monitor of Waits.hashed, held by hashed-owner",
	"class":         "BLOCKED for the monitor of Waits.class, held by class-owner",
	"door":          "BLOCKED for the monitor of Waits.door, held by door-owner",
	"bell":          "WAITING for a notify on Waits.bell",
	"bell-timed":    "TIMED_WAITING for a notify on Waits.bell",
	"fair-timed":    "TIMED_WAITING for ReentrantLock Waits.fair, held by fair-owner",
	"dropped":       `WAITING for ReentrantLock Waits.dropped, held by the thread "forgetful", which has exited`,
	"account":       "WAITING for ReentrantLock Waits$Account.guard, held by account-owner",
	"reader":        "WAITING for ReentrantReadWriteLock Waits.written, held by writer",
	"upgrader":      "WAITING for ReentrantReadWriteLock Waits.upgraded (1 reader), held by upgrader",
	"late-writer":   "WAITING for ReentrantReadWriteLock Waits.shared (2 readers), held by sharer-1",
	"late-reader":   "WAITING for ReentrantReadWriteLock Waits.shared (2 readers)",
	"orders":        "WAITING for LinkedBlockingQueue Waits.orders",
	"seats":         "WAITING for Semaphore Waits.seats",
	"launch":        "WAITING for CountDownLatch Waits.launch (count 3)",
	"report":        "WAITING for FutureTask Waits.report, run by report-runner",
	"sleeper":       "TIMED_WAITING for a sleep",
	"joiner":        "WAITING for the exit of sleeper",
	"uninitialised": "RUNNABLE for the static initialiser of Waits$Slow, run by initialiser",
	"parent":        "WAITING for the exit of process N",

	"a name of more than fifteen bytes: größer": "WAITING for an unpark",
	"двоичный 🧵":                                "WAITING for an unpark",
}

var everyVerdict = []string{
	"post waits for ReentrantLock Waits.audit, held by review, which waits for the monitor of Waits.ledger, held by post",
	`dropped waits for ReentrantLock Waits.dropped, held by the thread "forgetful", which has exited`,
	"upgrader waits for ReentrantReadWriteLock Waits.upgraded (1 reader), held by upgrader",
}

func wantEveryWait(t *testing.T, s *stack.Snapshot) {
	t.Helper()
	p := s.Processes[0]
	for name, want := range everyWait {
		thread := named(t, p, name)
		if thread.Wait == nil {
			t.Errorf("%s has no wait", name)
			continue
		}
		if got := thread.RuntimeState + " for " + withNames(p, thread.Wait.Object); got != want || thread.Wait.Timed != strings.HasPrefix(want, "TIMED") {
			t.Errorf("%s is %s (timed: %t)\nwant %s", name, got, thread.Wait.Timed, want)
		}
	}
	wantVerdicts(t, s, everyVerdict...)
}

func wantVerdicts(t *testing.T, s *stack.Snapshot, want ...string) {
	t.Helper()
	var got []string
	for _, d := range s.Deadlocks {
		// Ids wrap around, so a cycle may start with either party.
		got = append(got, strings.Replace(withNames(s.Processes[0], d.Summary),
			"review waits for the monitor of Waits.ledger, held by post, which waits for ReentrantLock Waits.audit, held by review", everyVerdict[0], 1))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || len(s.LikelyDeadlocks) > 0 {
		t.Errorf("the verdicts are\n%s\nand %+v, want\n%s", strings.Join(got, "\n"), s.LikelyDeadlocks, strings.Join(want, "\n"))
	}
}

// awaitWaits returns a dump from when the one thread whose state Java does not tell has begun to wait.
func awaitWaits(t *testing.T, target *tb.Program) *stack.Snapshot {
	t.Helper()
	var s *stack.Snapshot
	tb.Eventually(t, "a thread waits for a class", func() bool {
		s = tb.Snapshot(t, "--no-lines", target.ID())
		w := named(t, s.Processes[0], "uninitialised").Wait
		return w != nil && w.Kind == stack.WaitClassInit
	})
	return s
}

// A lockUser is what "jstack -l" says of one thread.
type lockUser struct {
	tid   int
	state string
	// wants is the address of the lock that it waits for, and owns has those that it holds.
	wants string
	owns  []string
}

func jstackLocks(t *testing.T, jdk tb.JDK, target *tb.Program) []lockUser {
	t.Helper()
	header := regexp.MustCompile(`^".*" #\d+ .*nid=(\w+) .*\n +java.lang.Thread.State: (\w+)`)
	lock := regexp.MustCompile(`(?m)^\t- (.*?) *<0x0*(\w+)>`)
	var threads []lockUser
	for block := range strings.SplitSeq(tb.Output(t, jdk.Tool("jstack"), "-l", target.ID()), "\n\n\"") {
		found := header.FindStringSubmatch(`"` + block)
		if found == nil {
			continue
		}
		tid, err := strconv.ParseInt(found[1], 0, 32)
		tb.Check(t, err)
		thread := lockUser{tid: int(tid), state: found[2]}
		block, _, _ = strings.Cut(block, "\nFound ")
		for _, line := range lock.FindAllStringSubmatch(block, -1) {
			switch how, address := line[1], "0x"+line[2]; {
			case how != "locked" && how != "":
				thread.wants = address
			// It lists the monitor that a thread has given up in wait() as locked.
			case address != thread.wants:
				thread.owns = append(thread.owns, address)
			}
		}
		threads = append(threads, thread)
	}
	return threads
}

func wantJstacksOwners(t *testing.T, p *stack.Process, theirs []lockUser) {
	t.Helper()
	owners := map[string]int{}
	for _, thread := range theirs {
		for _, address := range thread.owns {
			owners[address] = thread.tid
		}
	}
	owned := 0
	for _, their := range theirs {
		i := slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return thread.TID == their.tid })
		if i < 0 || everyWait[p.Threads[i].RuntimeName] == "" {
			continue
		}
		ours := p.Threads[i]
		if ours.RuntimeState != their.state || their.wants != "" && ours.Wait.Kind != stack.WaitExit && ours.Wait.Address.String() != their.wants {
			t.Errorf("%s is %s for %s, and jstack has %+v", ours.RuntimeName, ours.RuntimeState, ours.Wait.Address, their)
		}
		if owner := owners[their.wants]; owner != 0 {
			owned++
			if len(ours.Wait.Holders) != 1 || ours.Wait.Holders[0].TID != owner {
				t.Errorf("%s waits for %s, and jstack's owner is %d", ours.RuntimeName, ours.Wait.Object, owner)
			}
		}
	}
	// Java 8's jstack does not say what a notified thread waits for.
	if owned < 9 {
		t.Errorf("jstack has an owner for only %d waits", owned)
	}
}

func TestWaitsAreThoseOfTheSourceAndOfJstack(t *testing.T) {
	t.Parallel()
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		t.Run("interpreted", func(t *testing.T) {
			target := startWaits(t, jdk, []string{"-Xint"})
			s := awaitWaits(t, target)
			wantEveryWait(t, s)
			wantJstacksOwners(t, s.Processes[0], jstackLocks(t, jdk, target))
			if jdk.Version == tb.SystemJDK {
				for _, flags := range []string{"--watch 10ms", "--stop all", "--stop none"} {
					wantEveryWait(t, tb.Snapshot(t, append(strings.Fields("--no-lines "+flags), target.ID())...))
				}
			}
		})
		t.Run("compiled", func(t *testing.T) {
			target := startWaits(t, jdk, []string{"-Xbatch", "-XX:-TieredCompilation", "-XX:+UseParallelGC"}, "warm", "move")
			s := awaitWaits(t, target)
			wantEveryWait(t, s)
			wantJstacksOwners(t, s.Processes[0], jstackLocks(t, jdk, target))
			// The interpreter's frames are all at one address, and compiled ones each at their own.
			places := map[stack.Address]bool{}
			for _, name := range []string{"stock-owner", "class-owner"} {
				for _, f := range named(t, s.Processes[0], name).Frames {
					if strings.HasPrefix(f.Function, "Waits.within") {
						places[f.PC] = true
					}
				}
			}
			if len(places) < 2 {
				t.Errorf("the methods that lock are not compiled: %v", places)
			}
		})
	})
}

// collectors are the ways of keeping objects and locks that are not the default, with the versions that have each.
var collectors = []struct {
	name        string
	first, last int
	flags       string
}{
	{"G1", 8, 8, "-XX:+UseG1GC -XX:-UseCompressedOops"},
	{"ZGC", 11, 25, "-XX:+UseZGC"},
	{"generational ZGC", 21, 21, "-XX:+UseZGC -XX:+ZGenerational"},
	{"Shenandoah", 17, 17, "-XX:+UseShenandoahGC"},
	{"lock stacks", 21, 21, "-XX:LockingMode=2 -XX:-UseCompressedClassPointers"},
	{"compact headers", 25, 25, "-XX:+UseCompactObjectHeaders"},
}

func eachCollector(t *testing.T, test func(t *testing.T, jdk tb.JDK, flags []string)) {
	t.Helper()
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		for _, c := range collectors {
			if jdk.Version >= c.first && jdk.Version <= c.last {
				t.Run(c.name, func(t *testing.T) { test(t, jdk, strings.Fields("-XX:+UnlockExperimentalVMOptions "+c.flags)) })
			}
		}
	})
}

func TestWaitsAreReadAfterEachCollectorHasMovedTheObjects(t *testing.T) {
	t.Parallel()
	eachCollector(t, func(t *testing.T, jdk tb.JDK, flags []string) {
		wantEveryWait(t, awaitWaits(t, startWaits(t, jdk, flags, "move")))
	})
}

func TestWaitsAreReadFromACore(t *testing.T) {
	t.Parallel()
	target := startWaits(t, tb.FindJDK(t, tb.SystemJDK), []string{"-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=16m", "-Xss256k"})
	awaitWaits(t, target)
	wantEveryWait(t, tb.Snapshot(t, "core", "--no-lines", tb.KernelCore(t, target)))
}

func TestAProfileHasJavasNamesAndWaits(t *testing.T) {
	t.Parallel()
	target := startWaits(t, tb.FindJDK(t, tb.SystemJDK), []string{"-XX:+UseSerialGC"}, "churn")
	for flags, want := range map[string][]string{
		"--mode wall --engine ptrace --sample thread": {"a name of more than fifteen bytes", "the monitor of Waits.ledger, held by LWP "},
		// The kernel's name for that thread is "java".
		"--mode cpu": {`"name":"main"`},
	} {
		// The collector may be at work for all of a short profile.
		tb.Eventually(t, "a profile with "+flags+" has Java's words", func() bool {
			text := tb.Run(t, append(strings.Fields("profile -d 0.2 --no-lines -f json "+flags), target.ID())...).OK(t)
			return !slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(text, part) })
		})
	}
}

func TestAVMWhoseMainHasReturnedWaitsForThoseThatAreNotDaemons(t *testing.T) {
	t.Parallel()
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		target := tb.Launch(t, jdk.Command(t, "hangs/Leak.java", []string{"-Xint"}))
		target.Expect("ready")
		var got string
		tb.Eventually(t, "main has returned", func() bool {
			p := tb.Dump(t, "--no-lines", target.ID())
			for _, thread := range p.Threads {
				if thread.Wait != nil && thread.Wait.Kind == stack.WaitNonDaemons {
					got = withNames(p, thread.Wait.Object)
				}
			}
			return got != ""
		})
		if want := "the end of all threads but daemons, held up by pool-1-thread-1"; got != want {
			t.Errorf("it waits for %s, want %s", got, want)
		}
	})
}

func TestAJVMThatIsStuckBeforeASafepointIsDumpedWhole(t *testing.T) {
	t.Parallel()
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		target := tb.Launch(t, jdk.Command(t, "hangs/Stuck.java", []string{"-XX:+UseSerialGC", "-Xbatch", "-XX:-TieredCompilation"}))
		target.Expect("ready")
		var s *stack.Snapshot
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(tb.Run(t, "--no-lines", target.ID()).Stdout)
			}
		})
		tb.Steadily(t, "the main thread waits for the safepoint", 3, func() bool {
			s = tb.Snapshot(t, "--no-lines", target.ID())
			p := s.Processes[0]
			w := named(t, p, "main").Wait
			return w != nil && withNames(p, w.Object) == "a safepoint, not yet reached by grinder"
		})
		tb.WantNoVerdict(t, s)
		for _, thread := range s.Processes[0].Threads {
			if thread.End != stack.Complete {
				t.Errorf("the stack of %q is %s", thread.Name, thread.End)
			}
		}
		tb.WantChain(t, named(t, s.Processes[0], "grinder").Frames, "Stuck.grind")
		tb.WantChain(t, named(t, s.Processes[0], "main").Frames, "Stuck.main")
	})
}

func TestAJVMThatCollectsAllTheTimeGetsNoFalseVerdict(t *testing.T) {
	t.Parallel()
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		flags, args := []string{"-Xmx32m", "-XX:TieredStopAtLevel=1"}, []string(nil)
		if jdk.Version >= 21 {
			flags, args = append(flags, "-XX:+UseZGC"), []string{"virtual"}
		}
		target := tb.Launch(t, jdk.Command(t, "java/Contended.java", flags, args...))
		target.Expect("ready")
		dumps, holders := 0, 0
		tb.Eventually(t, "some dumps have had holders", func() bool {
			s := tb.Snapshot(t, "--no-lines", target.ID())
			tb.WantNoVerdict(t, s)
			dumps++
			holders += tb.CountHolders(s) - 1 // The launcher joins the main thread.
			return dumps >= 10 && holders >= 5
		})
	})
}
