package target

import (
	"cmp"
	"context"

	"gostack/internal/arch"
	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/walk"
)

// readings has what each runtime read of one thread, in the order of the
// runtimes. It is nil if none knows the thread, and has nil for each that does not.
type readings []runtimes.Reading

func (t *Target) begin(round runtimes.Round) {
	for _, r := range t.runtimes {
		t.guard(func() { r.Begin(round) })
	}
	// Most runtimes are in the executable, and are then known before the first capture.
	var executable *module.Module
	t.guard(func() { executable = t.space.At(t.image.Arch().CodeAddress(t.image.Entry())) })
	t.recognize(executable)
}

// recognize shows a module, which may be nil, to the runtimes if they have not seen it.
func (t *Target) recognize(m *module.Module) {
	if m == nil || m.File == nil || t.recognized[m] {
		return
	}
	t.recognized[m] = true
	for _, r := range t.runtimes {
		t.guard(func() { r.Recognize(m) })
	}
}

func (t *Target) recognizeIn(walked *trace.Trace) {
	for _, m := range walked.Modules {
		t.recognize(m)
	}
}

func (t *Target) hold(raw *source.Thread) readings {
	var read readings
	for i, r := range t.runtimes {
		var reading runtimes.Reading
		t.guard(func() { reading = r.Hold(raw) })
		if reading == nil {
			continue
		}
		if read == nil {
			read = make(readings, len(t.runtimes))
		}
		read[i] = reading
	}
	return read
}

func (t *Target) instant(source.Standstill) {
	for _, r := range t.runtimes {
		t.guard(r.Instant)
	}
}

// eachReading calls use for each runtime that knows the thread.
func (t *Target) eachReading(read readings, use func(runtimes.Reading)) {
	for _, reading := range read {
		if reading != nil {
			t.guard(func() { use(reading) })
		}
	}
}

// lead gives a walk the runtimes' help. Each guide is asked in turn.
func (t *Target) lead(read readings, start *walk.Start) {
	t.eachReading(read, func(reading runtimes.Reading) {
		earlier := start.Guide
		start.Guide = nil
		reading.Lead(start)
		start.Guide = chain(earlier, start.Guide)
	})
}

func chain(first, second walk.Guide) walk.Guide {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return func(regs *arch.Regs, exact bool, mem walk.Memory) walk.Crossing {
		untouched := *regs
		if crossing := first(regs, exact, mem); crossing != walk.NotMine {
			return crossing
		}
		*regs = untouched
		return second(regs, exact, mem)
	}
}

func (t *Target) calls(read readings, steps []walk.Step) [][]trace.Call {
	var all [][]trace.Call
	t.eachReading(read, func(reading runtimes.Reading) {
		if calls := reading.Calls(steps); len(calls) > 0 {
			all = append(all, calls)
		}
	})
	return all
}

// notice shows a thread to the runtimes that did not know it, and reports
// whether any does now.
func (t *Target) notice(tid int, walked *trace.Trace, read readings) bool {
	noticed := false
	for i, r := range t.runtimes {
		if read == nil || read[i] == nil {
			t.guard(func() { noticed = r.Notice(tid, walked) || noticed })
		}
	}
	return noticed
}

// finish adds up what the runtimes know of a thread. Where several have an answer, the first stands.
func (t *Target) finish(read readings, walked *trace.Trace) runtimes.Thread {
	var all runtimes.Thread
	t.eachReading(read, func(reading runtimes.Reading) {
		one := reading.Finish(walked)
		all.Name = cmp.Or(all.Name, one.Name)
		all.State = cmp.Or(all.State, one.State)
		all.Virtual = cmp.Or(all.Virtual, one.Virtual)
		all.Command = cmp.Or(all.Command, one.Command)
		all.Test = cmp.Or(all.Test, one.Test)
		all.Task = cmp.Or(all.Task, one.Task)
		all.Doubt = cmp.Or(all.Doubt, one.Doubt)
		all.HoldsGIL = all.HoldsGIL || one.HoldsGIL
		all.Again = all.Again || one.Again
		if all.Labels == nil {
			all.Labels = one.Labels
		}
	})
	return all
}

func (t *Target) nameCode(addr uint64) string {
	name := ""
	for i := 0; i < len(t.runtimes) && name == ""; i++ {
		t.guard(func() { name = t.runtimes[i].NameCode(addr) })
	}
	return name
}

// waitOf returns the answer of the first runtime that has one.
func (t *Target) waitOf(tid int) runtimes.ThreadWait {
	var answer runtimes.ThreadWait
	for i := 0; i < len(t.runtimes) && answer == (runtimes.ThreadWait{}); i++ {
		t.guard(func() { answer = t.runtimes[i].WaitOf(tid) })
	}
	return answer
}

// HasTasks reports whether a runtime that has tasks has been found.
func (t *Target) HasTasks() bool {
	for _, r := range t.runtimes {
		if r.HasTasks() {
			return true
		}
	}
	return false
}

// Tasks lists the tasks of all runtimes, after a round that announced it. Why
// some cannot be listed becomes a note.
func (t *Target) Tasks(ctx context.Context, each func(runtimes.Task)) {
	for _, r := range t.runtimes {
		if !r.HasTasks() {
			continue
		}
		var err error
		if fault := elffile.Guard(func() { err = r.Tasks(ctx, each) }); fault != nil {
			t.note("some of its goroutines or tasks cannot be shown: " + fault.Error())
		}
		if err != nil {
			t.note(err.Error())
		}
	}
}
