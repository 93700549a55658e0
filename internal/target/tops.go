package target

import (
	"sync"

	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// stackTops has where the stacks end that have outgrown a first copy, by thread
// id. A second capture comes too late for a profile: the thread has often
// returned by then, so a deep stack would seldom be seen. It is safe for concurrent use.
type stackTops struct {
	mu       sync.Mutex
	byThread map[int]uint64
}

// extend adds the rest of a held thread's stack to its copy, if its end is known.
func (s *stackTops) extend(held *source.Thread, sp uint64) {
	s.mu.Lock()
	top := s.byThread[held.TID]
	s.mu.Unlock()
	if top != 0 {
		held.Stack.FetchUpTo(sp, top)
	}
}

// learn takes a walk of a thread's copy.
func (s *stackTops) learn(raw *source.Thread, found *trace.Walk) {
	const maxThreads, outermostFrame = 4096, 256
	if !raw.Stack.Grown() || found.End == stack.Unreadable || len(found.Steps) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byThread == nil || len(s.byThread) == maxThreads {
		s.byThread = map[int]uint64{}
	}
	s.byThread[raw.TID] = found.Steps[len(found.Steps)-1].SP + outermostFrame
}
