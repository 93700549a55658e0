package snapshot

import (
	"gostack/internal/format/elffile"
	"gostack/internal/waits"
)

// WaitingProcess returns the target as package waits sees it, without threads.
// Use it only between captures.
func (t *Target) WaitingProcess(pid int, name string) *waits.Process {
	return &waits.Process{PID: pid, Name: name, Image: t.source, Mappings: t.space.Mappings(), Symbol: t.variable}
}

func (t *Target) variable(addr uint64) (name string, offset uint64) {
	_ = elffile.Guard(func() { // a variable without a name is shown by its address
		if m := t.space.Owner(addr); m != nil && m.File != nil {
			name, offset = t.session.names.Variable(m.File, addr-m.Bias)
		}
	})
	return name, offset
}

// WaitingThread returns a thread as package waits sees it.
func (t *Target) WaitingThread(thread *Thread) *waits.Thread {
	waiting := &waits.Thread{
		TID: thread.TID, Asleep: thread.State == "sleeping", Call: thread.Call, Channel: thread.Channel,
		Regs: &thread.Regs,
	}
	if waits.NeedsFrames(thread.Call) {
		for i, symbol := range t.innermostSymbols(thread.Trace) {
			waiting.Frames = append(waiting.Frames, waits.Frame{PC: thread.Trace.places[i].PC, Symbol: symbol})
		}
	}
	return waiting
}

// innermostSymbols tells what kind of futex a stack waits on. Symbol tables
// are enough for that, so it does not wait for DWARF.
func (t *Target) innermostSymbols(trace *Trace) []string {
	if trace.symbols == nil && trace != notCaptured {
		_ = elffile.Guard(func() {
			for _, p := range trace.places[:min(len(trace.places), waits.FrameDepth)] {
				name, _, _ := t.space.Function(p.lookup())
				trace.symbols = append(trace.symbols, name)
			}
		})
	}
	return trace.symbols
}
