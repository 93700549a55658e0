package cpython

import (
	"reflect"

	"gostack/internal/runtimes"
	"gostack/internal/waits"
)

// A survey is one look at what the threads of a process hold. It builds each
// index when a wait first needs it.
type survey struct {
	*memory
	plug   *plug
	census *census
	// tids has the id of each live thread, by its inner id.
	tids map[int]int
	// frames has the frames of each thread, by its id.
	frames map[int][]frame
	// entered has the threads that are inside a with statement for each lock.
	entered map[uint64][]int
	// threads are the threading.Thread objects.
	threads []threadObject
	labels  labels
}

func (p *plug) newSurvey() *survey {
	return &survey{memory: p.look(), plug: p, census: p.census.Load()}
}

// WaitOf implements runtimes.Runtime.
func (p *plug) WaitOf(tid int) runtimes.ThreadWait {
	r := p.readings[tid]
	if r == nil || r.blocked.futex == 0 {
		return runtimes.ThreadWait{}
	}
	if p.survey == nil {
		p.survey = p.newSurvey()
	}
	if w := p.survey.gilWait(r); w != nil {
		return runtimes.ThreadWait{Wait: w}
	}
	// Python lets go of the GIL before it waits, so this wait is C's.
	if r.holdsGIL || len(r.frames) == 0 {
		return runtimes.ThreadWait{}
	}
	w := p.survey.objectWait(r)
	if w != nil {
		w.Unmoved = func() bool { return p.stillWaits(r, w) }
	}
	return runtimes.ThreadWait{Wait: w}
}

// stillWaits is the second look at a wait for an object.
func (p *plug) stillWaits(r *reading, was *waits.RuntimeWait) bool {
	s := p.newSurvey()
	defer s.forget()
	if !s.stayed(r) {
		return false
	}
	// A loop may have come back to the same instruction, for another object.
	again := *r
	again.blocked.slots = s.slots(r.frames[0].addr)
	if r.blocked.parked != 0 {
		again.blocked.parked = s.wordAt(r.blocked.futex - s.word)
	}
	now := s.objectWait(&again)
	return now != nil && reflect.DeepEqual(now.Wait, was.Wait)
}

// stayed reports whether a thread is where it was when it was held.
func (s *survey) stayed(r *reading) bool {
	_, now := s.plug.readThread(s.memory, r.states)
	return samePlace(now.frames, r.frames)
}

// liveThreads returns the id of each thread, by its inner id.
func (s *survey) liveThreads() map[int]int {
	if s.tids == nil {
		s.tids = map[int]int{}
		all, _ := s.plug.process.Image().Threads.TIDs() // Without them, nothing has a holder.
		for _, tid := range all {
			s.tids[s.census.innerIDs.Of(s.plug.process, tid)] = tid
		}
	}
	return s.tids
}

// tidOfState returns the thread of a thread state, or 0.
func (s *survey) tidOfState(addr uint64) int {
	for _, state := range s.census.states {
		if state.addr == addr && s.stands(state) {
			return s.liveThreads()[state.innerID]
		}
	}
	return 0
}

// tidOfIdent returns the live thread that has a pthread_t, or 0. It need not be in Python now.
func (s *survey) tidOfIdent(ident uint64) int {
	if id, known := s.glibcID(ident); known {
		return s.liveThreads()[id]
	}
	for _, state := range s.census.states {
		if state.ident == ident {
			return s.liveThreads()[state.innerID]
		}
	}
	return 0
}

// allFrames returns the frames of each thread whose list is sound. It reads
// them anew, since a dump may be of some threads only.
func (s *survey) allFrames() map[int][]frame {
	if s.frames != nil {
		return s.frames
	}
	s.frames = map[int][]frame{}
	for id, tid := range s.liveThreads() {
		_, c := s.plug.readThread(s.memory, s.census.byThread[id])
		if !c.torn() {
			s.frames[tid] = c.frames
		}
	}
	return s.frames
}
