package target

import (
	"gostack/internal/arch"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// This file walks samples that the kernel took. Their threads were never held,
// so most runtimes only name generated code, and say what a sample cannot show.

// BeginSamples announces that some samples follow. Call it now and then.
func (t *Target) BeginSamples() {
	t.traces.Trim()
	t.used = t.used[:0]
	for _, r := range t.runtimes {
		t.guard(func() { r.Begin(runtimes.Round{Repeated: true}) })
	}
}

// Remap takes note that the source's mappings have changed.
func (t *Target) Remap() { t.refresh() }

// Release lets go of the files of a target that no Process owns.
func (t *Target) Release() { t.space.Close() }

// WalkSample walks a copy of a stack, and starts to name its frames. chain has
// any addresses that the kernel found by frame pointers, which may lead to another stack.
func (t *Target) WalkSample(regs *arch.Regs, copied *source.Copy, chain []uint64) *trace.Trace {
	read := t.sampled()
	walked := t.walkSample(walk.Start{Regs: *regs, Memory: copied}, chain, read)
	if read != nil {
		return walked
	}
	// A runtime may have been found only now, when its code was named.
	if read = t.sampled(); read != nil {
		return t.walkSample(walk.Start{Regs: *regs, Memory: copied}, chain, read)
	}
	return walked
}

func (t *Target) walkSample(start walk.Start, chain []uint64, read readings) *trace.Trace {
	t.lead(read, &start)
	found := t.walk(start)
	// Generated code that needs a guide keeps no chain of frame pointers.
	if start.Guide == nil {
		t.guard(func() { found.Steps, found.End = t.walker.Continue(found.Steps, found.End, &start, chain) })
	}
	found.Calls = t.calls(read, found.Steps)
	return t.share(&found)
}

// sampled returns the readings of the runtimes that can find their frames in a sample.
func (t *Target) sampled() (read readings) {
	for _, r := range t.runtimes {
		if reading := r.Sampled(); reading != nil {
			read = append(read, reading)
		}
	}
	return read
}

// NameSampled returns the name that a runtime has for a thread which has just been sampled, or "".
func (t *Target) NameSampled(tid int) string {
	name := ""
	for i := 0; i < len(t.runtimes) && name == ""; i++ {
		t.guard(func() { name = t.runtimes[i].NameSampled(tid) })
	}
	return name
}

// ShareChain returns the trace of addresses that the kernel found by frame
// pointers, innermost first. Code without a frame pointer sends the kernel
// astray, so the trace ends before the first address that is in no code.
func (t *Target) ShareChain(chain []uint64, end stack.End) *trace.Trace {
	t.steps = append(t.steps[:0], walk.Step{PC: chain[0], FoundBy: stack.ByRegisters, Exact: true})
	for _, pc := range chain[1:] {
		if len(t.steps) == t.session.Walk.Depth {
			end = stack.Depth
			break
		}
		if !t.space.Executable(pc) {
			end = stack.BadFramePointer
			break
		}
		t.steps = append(t.steps, walk.Step{PC: t.image.Arch().CodeAddress(pc), FoundBy: stack.ByFramePointer})
	}
	return t.share(&trace.Walk{Steps: t.steps, End: end})
}

// Held remembers of each file which runtime in it needs held threads, if any.
type Held map[*module.File]string

// In returns the name of a runtime in some of a target's modules whose frames
// only a held thread shows, or "".
func (known Held) In(t *Target, modules []*module.Module) string {
	for _, m := range modules {
		name, asked := known[m.File]
		for i := 0; !asked && m.File != nil && i < len(t.runtimes) && name == ""; i++ {
			t.guard(func() { name = t.runtimes[i].HeldIn(m) })
		}
		known[m.File] = name
		if name != "" {
			return name
		}
	}
	return ""
}

// Loaded returns the modules that have code in the process, in order of address.
func (t *Target) Loaded() []*module.Module {
	var modules []*module.Module
	for _, mapping := range t.space.Mappings() {
		var m *module.Module
		if mapping.Exec {
			t.guard(func() { m = t.space.At(mapping.Start) })
		}
		if m != nil && m.File != nil && (len(modules) == 0 || modules[len(modules)-1].File != m.File) {
			modules = append(modules, m)
		}
	}
	return modules
}
