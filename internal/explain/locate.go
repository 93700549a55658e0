package explain

import (
	"regexp"

	"gostack/stack"
)

// A profile has stacks and no dump. These functions explain some of those as
// the threads of a dump would be.

// Locate marks the own frames in some stacks of one process, and returns the
// place of each. own is as for Mark.
func Locate(stacks [][]stack.Frame, own *regexp.Regexp) []Place {
	p := &stack.Process{}
	for _, frames := range stacks {
		p.Threads = append(p.Threads, &stack.Thread{Frames: frames})
	}
	Mark(&stack.Snapshot{Processes: []*stack.Process{p}}, own)
	code := newCode(p)
	places := make([]Place, len(stacks))
	for i, frames := range stacks {
		places[i] = code.place(frames)
	}
	return places
}

// IdleInRuntime reports whether a thread of a process is one that a runtime
// keeps for itself, and that has nothing to do. It marks the thread's own frames.
func IdleInRuntime(pid int, t *stack.Thread) bool {
	dump := &stack.Snapshot{Processes: []*stack.Process{{PID: pid, Threads: []*stack.Thread{t}}}}
	Mark(dump, nil)
	return isIdle(newCast(dump, nil).actors[0])
}
