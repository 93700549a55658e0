package cpython

import (
	"cmp"
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/walk"
)

// A reading is what was read of one thread while it was held. It implements runtimes.Reading.
type reading struct {
	plug         *plug
	tid, innerID int
	// states are those that the census had for the thread, and state is the innermost that has frames.
	states []threadState
	state  threadState
	chain
	// unlisted is set if the native stack has more evaluators than the frames account for.
	unlisted bool
	// attempt counts the thread's earlier captures in this round.
	attempt  int
	blocked  blocked
	holdsGIL bool
	test     runningTest
}

// Hold implements runtimes.Runtime.
func (p *plug) Hold(t *source.Thread) runtimes.Reading {
	c := p.census.Load()
	if c == nil {
		return nil
	}
	m := p.python.Load().open(p.process.Image().ReadAt)
	defer m.forget()
	r := &reading{plug: p, tid: t.TID, innerID: c.innerIDs.Of(p.process, t.TID), attempt: t.Attempt}
	r.states = c.byThread[r.innerID]
	r.state, r.chain = p.readThread(m, r.states)
	r.blocked = m.readBlocked(t, r.state, r.frames)
	r.holdsGIL = r.blocked.gil.isHeldBy(m, r.states)
	r.test = m.findTest(r.frames)
	return r
}

// readThread joins the frames that a thread has in each interpreter, and returns the innermost state.
func (p *plug) readThread(m *memory, states []threadState) (threadState, chain) {
	type part struct {
		state threadState
		chain
	}
	var parts []part
	for _, state := range states {
		if m.stands(state) {
			parts = append(parts, part{state, m.readChain(state.addr, &p.codes, p.depth)})
		}
	}
	if len(parts) == 0 {
		return threadState{}, chain{}
	}
	// Stacks grow down. A state without frames comes last.
	depth := func(p part) uint64 {
		if len(p.frames) == 0 {
			return ^uint64(0)
		}
		return p.frames[0].marker
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(depth(a), depth(b)) })
	all := parts[0].chain
	for _, outer := range parts[1:] {
		all.frames = append(all.frames, outer.frames...)
		all.entries += outer.entries
		all.doubt = cmp.Or(all.doubt, outer.doubt)
	}
	return parts[0].state, all
}

// Lead implements runtimes.Reading. The interpreter is plain C, and needs no help.
func (r *reading) Lead(*walk.Start) {}

// Calls implements runtimes.Reading.
func (r *reading) Calls(steps []walk.Step) []trace.Call {
	minor := r.plug.python.Load().minor
	evaluators := r.plug.evaluators(steps)
	r.unlisted = len(evaluators) > r.entries && r.doubt == runtimes.NoDoubt
	if minor <= 10 {
		markByOrder(r.frames, evaluators)
	} else {
		markRest(r.frames, evaluators)
	}
	calls := make([]trace.Call, len(r.frames))
	for i := range r.frames {
		calls[i] = r.frames[i].call(minor)
	}
	// A sample has no note. Its list stays torn if the thread gets no CPU between the captures.
	if r.plug.round.Repeated && (r.torn() || r.unlisted && len(calls) == 0) {
		rest := trace.Call{Language: language, Function: trace.UnknownFunction}
		if len(calls) > 0 {
			rest.Address = calls[len(calls)-1].Address
		} else if len(evaluators) > 0 {
			rest.Address = evaluators[0]
		}
		calls = append(calls, rest)
	}
	return calls
}

// Finish implements runtimes.Reading.
func (r *reading) Finish(walked *trace.Trace) runtimes.Thread {
	p := r.plug
	p.readings[r.tid] = r
	thread := runtimes.Thread{Doubt: r.doubt, HoldsGIL: r.holdsGIL}
	stateless := r.state.addr == 0 && p.isIn(walked)
	if r.unlisted || stateless {
		// The thread may have entered an interpreter since the census.
		thread.Again = !slices.Equal(p.recount().byThread[r.innerID], r.states)
	}
	if r.torn() || r.mayBeTakingGIL() {
		thread.Again = true
	}
	if r.state.addr != 0 {
		thread.Name = p.threadName(r)
	}
	if !p.round.Repeated {
		thread.Test = p.testName(r.test)
	}
	return thread
}
