package golang

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"gostack/internal/runtimes/golang/goroutine"
	"gostack/stack"
)

// syncObjects has the objects that lie in the program's memory.
var syncObjects = map[goroutine.BlockKind]stack.Resource{
	goroutine.OnMutex:     {Kind: stack.WaitMutex, Type: "sync.Mutex"},
	goroutine.OnReadLock:  {Kind: stack.WaitRWLock, Type: "sync.RWMutex"},
	goroutine.OnWriteLock: {Kind: stack.WaitRWLock, Type: "sync.RWMutex"},
	goroutine.OnReaders:   {Kind: stack.WaitRWLock, Type: "sync.RWMutex"},
	goroutine.OnOnce:      {Kind: stack.WaitOnce, Type: "sync.Once"},
	goroutine.OnWaitGroup: {Kind: stack.WaitGroup, Type: "sync.WaitGroup"},
	goroutine.OnCond:      {Kind: stack.WaitCondition, Type: "sync.Cond"},
	goroutine.OnSemaphore: {Kind: stack.WaitSemaphore},
}

// waitOf returns a block as a dump has it, without holders. A file has only its
// deadline, since the kernel knows the rest. now is 0 if the time is not known.
func waitOf(block goroutine.Block, now time.Duration) stack.Wait {
	var w stack.Wait
	switch block.Kind {
	case goroutine.OnChannel:
		return channelWait(block.Cases[0], now)
	case goroutine.OnSelect:
		return selectWait(block.Cases, now)
	case goroutine.OnSleep:
		w.Kind = stack.WaitSleep
		endAt(&w, block.Until, now)
	case goroutine.OnFile:
		endAt(&w, block.Until, now)
	default:
		w.Resource = syncObjects[block.Kind]
		w.Address = stack.Address(block.Addr)
		w.Count = block.Count
	}
	return w
}

// endAt gives a wait the time of its timer, which is 0 if it has none.
func endAt(w *stack.Wait, due int64, now time.Duration) {
	w.Timed = due != 0
	if w.Timed && now != 0 {
		// A timer that is overdue has the least time that is not "unknown".
		w.RemainingNS = max(due-int64(now), 1)
	}
}

func channelWait(c goroutine.Case, now time.Duration) stack.Wait {
	var w stack.Wait
	w.Resource = stack.Resource{Kind: stack.WaitReceive, Type: "chan", Address: stack.Address(c.Channel), Length: c.Length, Capacity: c.Capacity}
	if c.Sends {
		w.Kind = stack.WaitSend
	}
	if c.Element != "" {
		w.Type = "chan " + c.Element
	}
	endAt(&w, c.Fires, now)
	return w
}

func selectWait(cases []goroutine.Case, now time.Duration) stack.Wait {
	const mostListed = 16
	// The runtime has them by address. In this order, the cases of two goroutines at one select line up.
	slices.SortStableFunc(cases, func(a, b goroutine.Case) int {
		return cmp.Or(cmp.Compare(a.Element, b.Element), cmp.Compare(direction(a), direction(b)))
	})
	listed := cases[:min(len(cases), mostListed)]
	var w stack.Wait
	w.Resource = stack.Resource{Kind: stack.WaitSelect, Cases: make([]stack.Wait, len(listed)), Unlisted: len(cases) - len(listed)}
	for i, c := range listed {
		w.Cases[i] = channelWait(c, now)
	}
	w.Timed = slices.ContainsFunc(cases, func(c goroutine.Case) bool { return c.Fires != 0 })
	return w
}

func direction(c goroutine.Case) int {
	if c.Sends {
		return 1
	}
	return 0
}

var objectSeed = maphash.MakeSeed()

// objectOf returns a number that tells the objects of two blocks apart. All sleeps count as one.
func objectOf(block goroutine.Block) uint64 {
	object := block.Addr
	for _, c := range block.Cases {
		object += maphash.Comparable(objectSeed, c.Channel)
	}
	return max(object, 1)
}
