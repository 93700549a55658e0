package output

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"gostack/internal/explain"
	"gostack/stack"
)

func ownFrames(functions ...string) []stack.Frame {
	var frames []stack.Frame
	for _, function := range functions {
		frames = append(frames, stack.Frame{Function: function, File: "/src/shop.c", Line: 7, Module: "/src/shop", Own: true})
	}
	return frames
}

func sleeper(tid int, function string, wait *stack.Wait) *stack.Thread {
	return &stack.Thread{TID: tid, Name: "shop", State: "sleeping", Wait: wait, End: stack.Complete, Frames: ownFrames(function)}
}

func shop(threads ...*stack.Thread) *stack.Snapshot {
	return &stack.Snapshot{Processes: []*stack.Process{{PID: 1, Name: "shop", Threads: threads}}}
}

func wantSummary(t *testing.T, s *stack.Snapshot, want ...string) {
	t.Helper()
	if got := strings.Join(Summary(s)[1:], "\n"); got != "    "+strings.Join(want, "\n    ") {
		t.Errorf("got\n%s\nwant\n    %s", got, strings.Join(want, "\n    "))
	}
}

func TestWaitersForALockAreFollowedByItsHolder(t *testing.T) {
	lock := &stack.Wait{Resource: stack.Resource{Kind: stack.WaitMutex, Address: 8, Variable: "cache"}, Holders: []stack.Party{{PID: 1, TID: 5}}}
	socket := func(local string) *stack.Wait {
		return &stack.Wait{Resource: stack.Resource{Kind: stack.WaitSocket, Protocol: "TCP", Local: local, Remote: "db:5432"}}
	}
	wantSummary(t, shop(
		sleeper(1, "main", &stack.Wait{Syscall: "pause"}), sleeper(2, "get", lock), sleeper(3, "get", lock),
		sleeper(4, "query", socket("a:1")), sleeper(5, "query", socket("a:2")), sleeper(6, "query", socket("a:3"))),
		"LWP 1 at main (shop.c:7) waits in pause",
		"2 threads at get (shop.c:7) wait for mutex cache, held by LWP 5",
		"LWP 5 at query (shop.c:7) waits for TCP socket from a:2 to db:5432",
		"2 threads at query (shop.c:7) wait for 2 sockets to db:5432")
}

func TestGoroutinesOfAVerdictLeaveTheirGroup(t *testing.T) {
	party := func(id, holder uint64, variable string) stack.Waiter {
		return stack.Waiter{
			Party: stack.Party{PID: 1, Goroutine: id}, Holder: stack.Party{PID: 1, Goroutine: holder, Probable: true},
			Resource: &stack.Resource{Kind: stack.WaitMutex, Address: 8, Variable: variable},
		}
	}
	s := shop()
	p := s.Processes[0]
	p.Goroutines = []*stack.Goroutine{
		{IDs: []uint64{7, 8, 9}, State: "lock", Frames: ownFrames("move")},
		{IDs: []uint64{1, 20, 21, 22}, State: "send", Frames: ownFrames("fetch")},
		{IDs: []uint64{2}, State: "GC", Runtime: true},
	}
	s.LikelyDeadlocks = []stack.Deadlock{{Kind: stack.Cycle, Parties: []stack.Waiter{party(7, 9, "a"), party(9, 7, "b")}}}
	p.Leaks = []stack.Leak{{IDs: []uint64{1, 20}, Frames: ownFrames("fetch")}}
	lines := Summary(s)
	if !strings.HasPrefix(lines[1], `    Leak in process 1 "shop": 2 goroutines at fetch (shop.c:7) can never wake`) {
		t.Errorf("a leak of the main goroutine does not lead:\n%s", strings.Join(lines, "\n"))
	}
	wantSummary(t, s, strings.TrimSpace(lines[1]),
		`Likely deadlock in process 1 "shop":`,
		"    goroutine 7 at move (shop.c:7) waits in [lock] for mutex a, probably held by goroutine 9",
		"    goroutine 9 at move (shop.c:7) waits in [lock] for mutex b, probably held by goroutine 7",
		"2 goroutines at fetch (shop.c:7) wait in [send]",
		"goroutine 8 at move (shop.c:7) waits in [lock]",
		"idle in the runtime: 1 goroutine")
	if verdicts := regexp.MustCompile(`(?m)^\s*(Likely deadlock|Leak):`).FindAllString(snapshotText(t, s), -1); len(verdicts) != 2 {
		t.Errorf("want one line for each verdict, got %q", verdicts)
	}
}

// randomJob makes a tree of processes with waits, verdicts and names that a terminal would act on.
func randomJob(r *rand.Rand) *stack.Snapshot {
	s := &stack.Snapshot{}
	hostile := func() string { return fmt.Sprint("\x1b[2J\n::x##[", r.IntN(30), strings.Repeat("<", r.IntN(9)/8*3000)) }
	processes := 1 + r.IntN(40)
	someone := func() stack.Party {
		pid := 100 * (1 + r.IntN(processes+1))
		return stack.Party{PID: pid, TID: pid + r.IntN(3), Goroutine: uint64(r.IntN(2) * r.IntN(4)), Process: hostile()}
	}
	kinds := []stack.WaitKind{stack.WaitMutex, stack.WaitExit, stack.WaitSocket, stack.WaitEpoll, stack.WaitWord, ""}
	for i := 1; i <= processes; i++ {
		p := &stack.Process{PID: 100 * i, Parent: 100 * r.IntN(processes+1), Name: hostile(), Args: []string{hostile()}, Notes: []string{hostile()}}
		for tid := range r.IntN(30) {
			resource := stack.Resource{Kind: kinds[r.IntN(len(kinds))], Address: stack.Address(r.IntN(3)), Variable: hostile(), Remote: hostile()}
			thread := sleeper(p.PID+tid, hostile(), &stack.Wait{Syscall: hostile(), Resource: resource, Holders: []stack.Party{someone()}})
			thread.State = []string{"sleeping", "running", hostile()}[r.IntN(3)]
			thread.Frames = thread.Frames[:r.IntN(2)]
			thread.Goroutine = uint64(r.IntN(4))
			p.Threads = append(p.Threads, thread)
		}
		p.Goroutines = []*stack.Goroutine{{IDs: []uint64{1, 2, 3}[:r.IntN(4)], State: hostile(), Runtime: r.IntN(2) == 0}}
		p.Tasks = []*stack.TaskGroup{{IDs: []uint64{1, 2}[:r.IntN(3)], Names: []string{hostile()}, TID: r.IntN(2) * p.PID}}
		if r.IntN(9) == 0 {
			p.Signal = &stack.Signal{Name: hostile(), TID: p.PID + r.IntN(2)}
			p.Leaks = []stack.Leak{{IDs: []uint64{2, 3}[:r.IntN(3)], WaitsFor: hostile()}}
		}
		s.Processes = append(s.Processes, p)
	}
	for range r.IntN(3) * r.IntN(9) {
		d := stack.Deadlock{Kind: []string{stack.Cycle, stack.Abandoned}[r.IntN(2)], Summary: "a verdict"}
		for range r.IntN(30) {
			d.Parties = append(d.Parties, stack.Waiter{Party: someone(), Holder: someone(), WaitsFor: hostile()})
		}
		s.Deadlocks = append(s.Deadlocks, d)
	}
	return s
}

func TestTheSummaryIsBoundedAndEscapedAtAnySize(t *testing.T) {
	for seed := range uint64(40) {
		s := randomJob(rand.New(rand.NewPCG(seed, 0)))
		lines := Summary(s)
		if len(lines) > 20 {
			t.Fatalf("seed %d gives %d lines", seed, len(lines))
		}
		for _, line := range lines[1:] {
			if !strings.HasPrefix(line, "    ") || len(line) > 1500 || strings.ContainsAny(line, "\x1b\n") || strings.Contains(line, "##") {
				t.Fatalf("seed %d gives %q", seed, line)
			}
		}
		var brief strings.Builder
		if err := Text(&brief, s, TextOptions{Brief: true}); err != nil || strings.Contains(brief.String(), "\x1b") {
			t.Fatalf("seed %d gives %v, or an escape code with --brief", seed, err)
		}
	}
}

func TestTheSummarySaysWhatTheDumpLacks(t *testing.T) {
	s := &stack.Snapshot{Notes: []string{"the deadline passed"}}
	for pid := 1; pid <= 3; pid++ {
		s.Processes = append(s.Processes, &stack.Process{PID: pid, Notes: []string{"its cgroup is frozen"}})
	}
	wantSummary(t, s, "note: the deadline passed", "note: process 1: its cgroup is frozen (and 2 others)")
}

func TestALongChainKeepsItsStartAndTheUsersCode(t *testing.T) {
	s := &stack.Snapshot{}
	const last = 50
	for pid := 1; pid <= last; pid++ {
		thread := sleeper(pid, "work", &stack.Wait{Resource: stack.Resource{Kind: stack.WaitExit}, Holders: []stack.Party{{PID: pid + 1}}})
		if pid != 5 {
			thread.Frames = nil
		}
		s.Processes = append(s.Processes, &stack.Process{PID: pid, Parent: pid - 1, Name: "shop", Threads: []*stack.Thread{thread}})
	}
	lines := Summary(s)
	for i, start := range map[int]string{1: `1 "shop" `, 2: `5 "shop" at work`, 18: `50 "shop"`, 19: "... and 32 threads"} {
		if !strings.HasPrefix(lines[i], "    "+start) {
			t.Errorf("line %d does not start with %s:\n%s", i, start, strings.Join(lines, "\n"))
		}
	}
}

func TestBriefFoldsRecursion(t *testing.T) {
	thread := sleeper(1, "leaf", nil)
	for range 300 {
		thread.Frames = append(thread.Frames, ownFrames("even", "odd")...)
	}
	thread.Frames = append(thread.Frames, ownFrames("main")...)
	s := shop(thread)
	explain.Mark(s, nil)
	var text strings.Builder
	if err := Text(&text, s, TextOptions{Brief: true}); err != nil {
		t.Fatal(err)
	}
	const want = "#0  leaf () at /src/shop.c:7\n#1  even () at /src/shop.c:7\n#2  odd () at /src/shop.c:7\n" +
		"    ... and these 2 calls 299 more times\n#601 main () at /src/shop.c:7\n"
	if !strings.Contains(text.String(), want) {
		t.Errorf("got:\n%s", &text)
	}
	thread.Frames[0] = stack.Frame{Omitted: 1000}
	wantSummary(t, s, "LWP 1 at even (shop.c:7) (recursive, 1601 frames) waits in the kernel")
}

func TestLongNamesLoseTheirTemplateArguments(t *testing.T) {
	long := strings.Repeat("std::basic_string<char, std::char_traits<char> >, ", 10) + "int"
	for name, want := range map[string]string{
		"std::vector<int>::push_back":                    "std::vector<int>::push_back",
		"shop::Table<" + long + ">::find":                "shop::Table<...>::find",
		"shop::Table<Row<" + long + "> >::operator<":     "shop::Table<Row<...> >::operator<",
		"shop::Ptr<" + long + ">::operator->":            "shop::Ptr<...>::operator->",
		"shop::operator<< <" + long + ">":                "shop::operator<< <...>",
		"<shop::Cart<" + long + "> as core::Drop>::drop": "<shop::Cart<...> as core::Drop>::drop",
	} {
		if got := shorten(name); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
