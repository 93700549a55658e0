package leaks

import (
	"slices"
	"strings"
)

// A wait is how a blocked goroutine could be woken.
type wait struct {
	// objects has the addresses of which any, once it is reached, may wake it.
	// It is empty for a wait that nothing can end.
	objects []uint64
	// sudog is set for a semaphore, whose waiters are listed in a global table.
	sudog uint64
}

// waitOf returns nil unless a goroutine is parked on a channel or on one of
// package sync's types, and nobody has begun to wake it. The wait reason would
// not do, since libraries that park goroutines by themselves borrow it.
func (m *marker) waitOf(g *g) (*wait, error) {
	if !g.waiting() {
		return nil, nil
	}
	const depth = 5
	m.frames, _ = m.framesOf(g, m.frames[:0], depth)
	frames := slices.DeleteFunc(m.frames, func(f frame) bool { return f.function == "runtime.goparkunlock" })
	if len(frames) < 3 || frames[0].function != "runtime.gopark" {
		return nil, nil
	}
	switch frames[1].function {
	case "runtime.chansend", "runtime.chanrecv", "runtime.selectgo", "runtime.block":
		return m.channelWait(g)
	case "runtime.semacquire1":
		if isOfSync(frames[2].function) {
			return m.semaphoreWait(g, frames[1]), nil
		}
	case "sync.runtime_notifyListWait":
		return m.condWait(g, frames[2])
	}
	return nil, nil
}

func isOfSync(function string) bool {
	return strings.HasPrefix(function, "sync.") || strings.HasPrefix(function, "internal/sync.")
}

// semaphoreWait finds the sudog in the frame that queued it. A release clears its address.
func (m *marker) semaphoreWait(g *g, acquire frame) *wait {
	for sudog := range m.pointersOf(g, acquire) {
		if m.field(sudog, m.sudog.g) != g.addr {
			continue
		}
		if semaphore := m.field(sudog, m.sudog.elem); semaphore != 0 {
			return &wait{objects: []uint64{semaphore}, sudog: sudog}
		}
	}
	return nil
}

// condWait finds the sync.Cond, in the frame of its Wait, that still lists a goroutine.
func (m *marker) condWait(g *g, caller frame) (*wait, error) {
	if caller.function != "sync.(*Cond).Wait" {
		return nil, nil
	}
	for cond := range m.pointersOf(g, caller) {
		if err := m.listWaiters(cond); err != nil {
			return nil, err
		}
	}
	return m.onConds[g.addr], nil
}

// listWaiters adds the goroutines that a sync.Cond lists to onConds.
func (m *marker) listWaiters(cond uint64) error {
	// A Cond has a Locker, two 32-bit tickets and a lock, and then its list.
	head := 3*m.word + 8
	if m.listed[cond] {
		return nil
	}
	m.listed[cond] = true
	for sudog := m.field(cond, head); sudog != 0; sudog = m.field(sudog, m.sudog.next) {
		waiter := m.field(sudog, m.sudog.g)
		if waiter == 0 || m.field(waiter, m.g.self) != waiter {
			break
		}
		if m.onConds[waiter] != nil {
			return damaged("the sudogs of the sync.Cond at %#x form a cycle", cond)
		}
		m.onConds[waiter] = &wait{objects: []uint64{cond, sudog}}
	}
	return nil
}
