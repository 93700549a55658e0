package cpython

import (
	"slices"

	"gostack/internal/waits"
	"gostack/stack"
)

// A gil is the state of an interpreter's global lock at one moment.
type gil struct {
	addr uint64
	// holder is the thread state that holds it, or 0.
	holder uint64
	// switches counts how often it has gone to another holder.
	switches uint64
}

func (m *memory) readGIL(interp uint64) gil {
	g := gil{addr: m.runtime + m.size(runtimeGIL)}
	if m.minor >= 12 {
		g.addr = m.pointer(interp, interpGIL)
	}
	// The last holder stays recorded after it has let go.
	if m.integer(g.addr, gilLocked) == 1 {
		g.holder = m.pointer(g.addr, gilHolder)
	}
	g.switches = m.pointer(g.addr, gilSwitches)
	return g
}

// isHeldBy reports whether one of a thread's states has the GIL. A new state has
// the ident of the thread that made it until its own has started, so a census
// may list it under the wrong one.
func (g gil) isHeldBy(m *memory, states []threadState) bool {
	return slices.ContainsFunc(states, func(state threadState) bool { return state.addr == g.holder && m.stands(state) })
}

// mayBeTakingGIL reports whether another capture may find the thread asleep on
// the GIL. A thread that wants it wakes every few milliseconds, to ask for it.
func (r *reading) mayBeTakingGIL() bool {
	const attempts = 3
	return r.blocked.running && r.blocked.gil.holder != 0 && !r.holdsGIL && r.attempt < attempts && !r.plug.round.Repeated
}

// gilWait returns nil unless a thread waits for the GIL.
func (s *survey) gilWait(r *reading) *waits.RuntimeWait {
	g := r.blocked.gil
	offset := r.blocked.futex - g.addr
	if g.addr == 0 || offset >= s.size(gilSize) {
		return nil
	}
	w := &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitGIL}}}
	// Its mutex and its second condition are waited for only while it changes hands.
	onCondition := offset >= s.size(gilCondition) && offset < s.size(gilMutex)
	holder := s.tidOfState(g.holder)
	if !onCondition || holder == 0 || holder == r.tid {
		return w
	}
	w.Wait.Holders = []stack.Party{{TID: holder}}
	w.Exclusive = true
	w.Polls = true
	w.Unmoved = func() bool {
		m := s.plug.look()
		defer m.forget()
		return m.readGIL(r.state.interp) == g
	}
	return w
}
