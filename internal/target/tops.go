package target

import (
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// stackTops has where the stacks end that have outgrown a first copy, by thread
// id. A second capture comes too late for a profile: the thread has often
// returned by then, so a deep stack would seldom be seen. It is safe for concurrent use.
type stackTops struct{ byThread runtimes.Lessons[uint64] }

// extend adds the rest of a held thread's stack to its copy, if its end is known.
func (s *stackTops) extend(held *source.Thread, sp uint64) {
	if top := s.byThread.Of(held.TID); top != 0 {
		held.Stack.FetchUpTo(sp, top)
	}
}

// learn takes a walk of a thread's copy.
func (s *stackTops) learn(raw *source.Thread, found *trace.Walk) {
	const outermostFrame = 256
	if !raw.Stack.Grown() || found.End == stack.Unreadable || len(found.Steps) == 0 {
		return
	}
	s.byThread.Set(raw.TID, found.Steps[len(found.Steps)-1].SP+outermostFrame)
}
