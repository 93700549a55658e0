package golang

import (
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
func (r *reading) Calls([]walk.Step) []trace.Call { return nil }

// Finish implements runtimes.Reading. It keeps the goroutine's stack for
// Tasks, since only a capture of its thread can show a running goroutine.
func (r *reading) Finish(walked *trace.Trace) runtimes.Thread {
	if r.g.Dead() {
		return runtimes.Thread{}
	}
	if r.plug.onThreads != nil {
		if own := r.goroutineTrace(walked); own != nil {
			r.plug.onThreads[r.g.ID] = r.plug.describe(r.view, &r.g, own)
		}
	}
	return runtimes.Thread{Task: runtimes.TaskID{Kind: kind, ID: r.g.ID}, Labels: r.g.Labels}
}

// goroutineTrace returns the stack of the thread's goroutine, or nil if the
// capture does not show it.
func (r *reading) goroutineTrace(ofThread *trace.Trace) *trace.Trace {
	// In the scheduler, the thread's stack does not lead to the goroutine's.
	leadsThere := ofThread.End == stack.Depth || r.switcher.CalledBack || r.plug.endsInGoexit(ofThread)
	active := r.g.Running() || r.g.InSyscall() && r.view.InC(&r.g)
	if leadsThere && active {
		return ofThread
	}
	if !r.g.Parked() {
		return nil
	}
	regs, returning := r.view.Regs(&r.g)
	start := walk.Start{Regs: regs, Returning: returning, Memory: r.memory}
	r.Lead(&start)
	found := r.plug.process.Walk(start)
	if trace.BrokeOff(found.End) {
		return nil
	}
	return r.plug.process.Share(&found)
}

func (p *plug) endsInGoexit(walked *trace.Trace) bool {
	outermost := &walked.Places[len(walked.Places)-1]
	fn, found := p.module.File.Go().Find(outermost.Lookup() - p.module.Bias)
	return found && fn.Name() == "runtime.goexit"
}
