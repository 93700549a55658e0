package output

import (
	"testing"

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
