package target

import (
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/internal/waits"
)

// WaitingProcess returns the target as package waits sees it, without threads.
func (t *Target) WaitingProcess(pid int, name string) *waits.Process {
	return &waits.Process{PID: pid, Name: name, Image: imageForWaits{t.image.Memory, t.image.Threads}, Mappings: t.space.Mappings(), Symbol: t.variable}
}

// imageForWaits implements waits.Image.
type imageForWaits struct {
	source.Memory
	source.Threads
}

func (t *Target) variable(addr uint64) (name string, offset uint64) {
	t.guard(func() {
		if m := t.space.Owner(addr); m != nil && m.File != nil {
			name, offset = t.session.names.Variable(m.File, addr-m.Bias)
		}
	})
	return name, offset
}

// WaitingThread returns a thread as package waits sees it.
func (t *Target) WaitingThread(thread *Thread) *waits.Thread {
	ofRuntime := t.waitOf(thread.TID)
	waiting := &waits.Thread{
		TID: thread.TID, Asleep: thread.State == source.Sleeping, Call: thread.Call, Channel: thread.Channel,
		Regs: &thread.Regs, Runtime: ofRuntime.Wait, Idle: ofRuntime.Idle, Inert: ofRuntime.Inert,
	}
	if waits.NeedsFrames(thread.Call) {
		waiting.Frames = t.innermostFrames(thread.Trace)
	}
	return waiting
}

// innermostFrames tell what kind of futex a stack waits on. Symbol tables are
// enough for that, so it does not wait for DWARF.
func (t *Target) innermostFrames(walked *trace.Trace) []waits.Frame {
	// The threads of a pool come one after another, and have the same stack.
	if walked == t.lastWaiting.trace {
		return t.lastWaiting.frames
	}
	var frames []waits.Frame
	t.guard(func() {
		for _, p := range walked.Places[:min(len(walked.Places), waits.FrameDepth)] {
			name, _, _ := t.space.Function(p.Lookup())
			frames = append(frames, waits.Frame{PC: p.PC, Symbol: name})
		}
	})
	t.lastWaiting = waitingStack{trace: walked, frames: frames}
	return frames
}

type waitingStack struct {
	trace  *trace.Trace
	frames []waits.Frame
}
