package output

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gostack/stack"
)

func TestPartOfAGroupWaitsOnNoMoreObjectsThanItHasMembers(t *testing.T) {
	mutex := stack.Resource{Kind: stack.WaitMutex, Type: "sync.Mutex"}
	held := &stack.Wait{Resource: mutex, Holders: []stack.Party{{PID: 1, Goroutine: 8, Probable: true}}}
	held.Address = 8
	s := shop()
	s.Processes[0].Goroutines = []*stack.Goroutine{
		{IDs: []uint64{7, 8, 9}, State: "lock", Frames: ownFrames("move"), Wait: &stack.Wait{Resource: mutex, Objects: 3}},
		{IDs: []uint64{5}, State: "lock", Frames: ownFrames("audit"), Wait: held},
	}
	wantSummary(t, s,
		"goroutine 5 at audit (shop.c:7) waits in [lock] for sync.Mutex at 0x8, probably held by goroutine 8",
		"goroutine 8 at move (shop.c:7) waits in [lock] for a sync.Mutex",
		"2 goroutines at move (shop.c:7) wait in [lock] for 2 different objects, each a sync.Mutex")
}

func TestALineIsTrueOfAllItsGoroutines(t *testing.T) {
	sockets := func(remote string) *stack.Wait {
		return &stack.Wait{Resource: stack.Resource{Kind: stack.WaitSocket, Protocol: "TCP", Remote: remote}, Objects: 2}
	}
	mutexes := func(objects int) *stack.Wait {
		return &stack.Wait{Resource: stack.Resource{Kind: stack.WaitMutex, Type: "sync.Mutex"}, Objects: objects}
	}
	sleep := func(left time.Duration) *stack.Wait {
		return &stack.Wait{Resource: stack.Resource{Kind: stack.WaitSleep, RemainingNS: int64(left)}, Timed: true}
	}
	choice := func(own stack.Address) *stack.Wait {
		return &stack.Wait{Resource: stack.Resource{Kind: stack.WaitSelect, Cases: []stack.Wait{
			{Resource: stack.Resource{Kind: stack.WaitReceive, Type: "chan int", Address: own}},
			{Resource: stack.Resource{Kind: stack.WaitReceive, Type: "chan bool", Address: 0x80}},
		}}}
	}
	const mutexText = " different objects, each a sync.Mutex"
	for name, c := range map[string]struct {
		// Two groups of this size have one place, and different callers.
		size       uint64
		one, other *stack.Wait
		want       []string
	}{
		"one server": {2, sockets("db:1"), sockets("db:1"), []string{"4 different TCP sockets to db:1"}},
		"two servers": {
			2, sockets("db:1"), sockets("cache:2"),
			[]string{"2 different TCP sockets to db:1", "2 different TCP sockets to cache:2"},
		},
		"a lock each":  {3, mutexes(3), mutexes(3), []string{"6" + mutexText}},
		"shared locks": {3, mutexes(2), mutexes(2), []string{"2" + mutexText, "2" + mutexText}},
		"sleeps":       {1, sleep(time.Minute), sleep(time.Hour), []string{"a sleep with 1m0s to 1h0m0s left"}},
		"one select": {
			1, choice(0x10), choice(0x10),
			[]string{"a value from chan int at 0x10 (unbuffered); or a value from chan bool at 0x80 (unbuffered)"},
		},
		"two selects": {
			1, choice(0x10), choice(0x20),
			[]string{"2 different sets of channels, each for a value from a chan int; or a value from chan bool at 0x80 (unbuffered)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := shop()
			s.Processes[0].Goroutines = []*stack.Goroutine{
				{IDs: []uint64{10, 11, 12}[:c.size], State: "parked", Frames: ownFrames("get", "one"), Wait: c.one},
				{IDs: []uint64{20, 21, 22}[:c.size], State: "parked", Frames: ownFrames("get", "other"), Wait: c.other},
			}
			var want []string
			for _, object := range c.want {
				want = append(want, fmt.Sprintf("%d goroutines at get (shop.c:7) wait in [parked] for %s", 2*int(c.size)/len(c.want), object))
			}
			before := WaitObject(c.one, 1)
			wantSummary(t, s, want...)
			if after := WaitObject(c.one, 1); after != before {
				t.Errorf("the summary has changed the dump's %q to %q", before, after)
			}
		})
	}
}

func TestGoroutinesOfALibraryAreToldByTheirCreators(t *testing.T) {
	s := shop()
	for i, creator := range ownFrames("upload", "download") {
		s.Processes[0].Goroutines = append(s.Processes[0].Goroutines, &stack.Goroutine{
			IDs: []uint64{uint64(7 + i)}, State: "select", CreatedBy: &creator, Frames: []stack.Frame{{Function: "io.Copy", File: "io.go", Line: 3}},
		})
	}
	wantSummary(t, s,
		"goroutine 7 at io.Copy (io.go:3) from upload (shop.c:7) waits in [select]",
		"goroutine 8 at io.Copy (io.go:3) from download (shop.c:7) waits in [select]")
}

func TestALineIsTrueOfAllItsThreads(t *testing.T) {
	recursing := func(tid, depth int) *stack.Thread {
		thread := sleeper(tid, "sort", nil)
		thread.Frames = slices.Repeat(thread.Frames, depth)
		return thread
	}
	wantSummary(t, shop(recursing(2, 5), recursing(3, 900), recursing(4, 1)),
		"2 threads at sort (shop.c:7) (recursive, the deepest with 900 frames) wait in the kernel",
		"LWP 4 at sort (shop.c:7) waits in the kernel")

	polling := func(tid int, remote string) *stack.Thread {
		return sleeper(tid, "ask", &stack.Wait{Resource: stack.Resource{Kind: stack.WaitPoll, Watching: []stack.Wait{
			{Resource: stack.Resource{Kind: stack.WaitPipeData, Inode: 100}},
			{Resource: stack.Resource{Kind: stack.WaitSocket, Inode: uint64(tid), Remote: remote}},
		}}})
	}
	wantSummary(t, shop(polling(2, "db:1"), polling(3, "cache:2")),
		"2 threads at ask (shop.c:7) wait for events on a connection with db:1, 1 pipe (shown for the first; they wait for 2 different things)")
}
