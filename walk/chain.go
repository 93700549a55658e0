package walk

import (
	"gostack/internal/format/machine"
	"gostack/stack"
)

// A perf sample has a copy of only the stack that its thread was on, so a walk
// of it ends where Go has switched stacks. The kernel follows frame pointers
// through all of memory, and Go keeps them intact across most switches.

// Continue takes up a walk that has ended at a switch between Go's stacks, and
// leaves any other as it is. chain is what the kernel found by frame pointers at
// the moment of start: the pc, and then the return addresses. It may be empty.
func (w *Walker) Continue(steps []Step, end stack.End, start *Start, chain []uint64) ([]Step, stack.End) {
	if end != stack.NoUnwindInfo && end != stack.Unreadable {
		return steps, end
	}
	last := steps[len(steps)-1]
	callee := w.siteAt(last.PC, last.Exact)
	if callee.row == nil || !callee.row.Switches {
		return steps, end
	}
	for _, pc := range w.beyondRecord(last.FP, start, chain) {
		caller := w.siteAt(pc&w.options.AddressMask, false)
		if !w.chainsTo(callee, caller) {
			break
		}
		if len(steps) >= w.options.Depth {
			return steps, stack.Depth
		}
		step := Step{PC: caller.PC, FoundBy: stack.ByFramePointer, Exact: caller.planted, Guessed: last.Guessed, SP: last.SP}
		if callee.row.Switches {
			step.FoundBy = stack.BySwitch
		}
		steps = append(steps, step)
		if caller.isOutermost() {
			return steps, stack.Complete
		}
		callee = caller
	}
	return steps, stack.Unreadable
}

// beyondRecord returns the part of a chain that starts with the return address
// in one frame record, or nil if the kernel did not come by that record.
func (w *Walker) beyondRecord(record uint64, start *Start, chain []uint64) []uint64 {
	// On 32-bit machines, Go keeps no frame pointer.
	if w.arch.Word != 8 || record == 0 {
		return nil
	}
	fp := start.Regs.Value(w.arch.FP)
	for i := 1; i < len(chain); i++ {
		if fp == record {
			return chain[i:]
		}
		previous, copied := start.Memory.Word(fp)
		if !copied {
			break
		}
		fp = previous
	}
	return nil
}

// chainsTo reports whether the next address of a chain is that of a site's
// caller. A function that makes no record would hide its caller, so the call
// test must pass, and beyond doubt where the function moves sp.
func (w *Walker) chainsTo(callee, caller *site) bool {
	switch {
	case caller.row == nil || caller.row.From != stack.ByGoTable || callee.row.Injected:
		return false
	case callee.row.Switches:
		return w.called(callee, caller.PC) == machine.Yes
	}
	// Go makes up the outermost frame of each goroutine.
	return caller.uncalled && caller.isOutermost() || w.called(callee, caller.PC) != machine.No
}
