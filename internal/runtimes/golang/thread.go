package golang

import (
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// A reading is one of the runtime's threads, with its goroutine, at the moment
// of the thread's capture.
type reading struct {
	plug   *plug
	view   *view
	thread thread
	memory *source.Copy
	// g is the goroutine that the thread ran, which may be Dead. It is parsed
	// for the first walk, when the thread is no longer held.
	g        goroutine.G
	switcher *goroutine.Switcher
	// steps are those of the thread's latest walk.
	steps []walk.Step
}

// An onThread is a goroutine that the capture of a thread has shown.
type onThread struct {
	task runtimes.Task
	g    goroutine.G
	// steps and copied are its stack, if that cannot be read again. A profile keeps neither.
	steps  []walk.Step
	copied copiedStack
}

// Hold implements runtimes.Runtime.
func (p *plug) Hold(t *source.Thread) runtimes.Reading {
	current := p.view.Load()
	if current == nil {
		return nil
	}
	known := current.threads[t.TID]
	if known.m == 0 {
		return nil
	}
	current.Follow(t.Stack, known.m, t.Regs.Value(current.Arch.SP))
	if t.Stack.Bytes(known.m, 1) == nil {
		return nil
	}
	return &reading{plug: p, view: current, thread: known, memory: t.Stack}
}

// Lead implements runtimes.Reading.
func (r *reading) Lead(start *walk.Start) {
	if r.switcher == nil {
		r.g = r.view.Current(r.memory, r.thread.m, r.thread.innerID)
	}
	r.switcher = r.view.Switcher(&r.g, r.thread.m)
	start.Switch = r.switcher.Switch
}

// Calls implements runtimes.Reading. Go's frames are native ones.
func (r *reading) Calls(steps []walk.Step) []trace.Call {
	r.steps = steps
	return nil
}

// Finish implements runtimes.Reading. It keeps the goroutine's stack for
// Tasks, since only a capture of its thread can show a running goroutine.
func (r *reading) Finish(walked *trace.Trace) runtimes.Thread {
	if r.plug.explains() {
		// A thread of C's keeps a dead goroutine between its calls into Go.
		r.plug.idleThreads[r.view.tids[r.thread.m]] = r.g.Addr == 0
	}
	if r.g.Dead() {
		return runtimes.Thread{}
	}
	if r.plug.onThreads != nil {
		r.keepGoroutine(walked)
	}
	return runtimes.Thread{Task: runtimes.TaskID{Kind: kind, ID: r.g.ID}, Labels: r.g.Labels}
}

// keepGoroutine keeps the thread's goroutine, if the capture shows its stack.
func (r *reading) keepGoroutine(ofThread *trace.Trace) {
	p := r.plug
	// In the scheduler, the thread's stack does not lead to the goroutine's.
	leadsThere := ofThread.End == stack.Depth || r.switcher.CalledBack || p.endsInGoexit(ofThread)
	active := r.g.Running() || r.g.InSyscall() && r.view.InC(&r.g)
	if leadsThere && active {
		kept := &onThread{task: p.describe(r.view, &r.g, ofThread), g: r.g}
		if p.explains() {
			kept.steps = slices.Clone(r.steps)
			kept.copied = copyStack(r.memory, r.g.Stack(), r.view.Arch.Word)
		}
		p.onThreads[r.g.ID] = kept
		return
	}
	// One that has just parked is read with the others, which also finds its wait.
	if !r.g.Parked() || r.g.Waiting() {
		return
	}
	regs, returning := r.view.Regs(&r.g)
	start := walk.Start{Regs: regs, Returning: returning, Memory: r.memory, ExtraDepth: libraryDepth}
	r.Lead(&start)
	found := p.process.Walk(start)
	if !trace.BrokeOff(found.End) {
		p.onThreads[r.g.ID] = &onThread{task: p.describe(r.view, &r.g, p.withinDepth(&found)), g: r.g}
	}
}

func (p *plug) endsInGoexit(walked *trace.Trace) bool {
	outermost := &walked.Places[len(walked.Places)-1]
	fn, found := p.module.File.Go().Find(outermost.Lookup() - p.module.Bias)
	return found && fn.Name() == "runtime.goexit"
}
