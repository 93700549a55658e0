package trace

import (
	"slices"

	"gostack/stack"
	"gostack/walk"
)

// A Walk is a stack as it was found, before it is shared.
type Walk struct {
	// Steps are the native frames, innermost first. A task of an interpreter may have none.
	Steps []walk.Step
	End   stack.End
	// Calls has the calls of each runtime that adds some, innermost first.
	Calls [][]Call
}

// merge appends a place for each step, and puts each call into the place whose
// native frame holds its stack address. Names play no part: a compiler may
// split an interpreter's loop into several functions, or have it call itself.
func merge(places []Place, found *Walk) []Place {
	for _, s := range found.Steps {
		places = append(places, Place{PC: s.PC, FoundBy: s.FoundBy, Exact: s.Exact, Signal: s.Signal, Guessed: s.Guessed, Omitted: s.Omitted})
	}
	var beyond []Call
	for _, calls := range found.Calls {
		beyond = append(beyond, placeCalls(places, found.Steps, calls)...)
	}
	// The runtime still knows the outer calls where the native walk broke off.
	// They get a place with no address. Those past --depth were not asked for.
	if len(beyond) > 0 && (found.End != stack.Depth || len(found.Steps) == 0) {
		places = append(places, Place{FoundBy: stack.ByRuntime, Calls: beyond})
	}
	return places
}

// placeCalls keeps the calls in their order, so one whose address is in no
// frame goes with the next that has a frame. It returns those that are left
// after the last such call.
func placeCalls(places []Place, steps []walk.Step, calls []Call) (beyond []Call) {
	at := 0
	placed := 0
	for i := range calls {
		holder, found := frameHolding(steps, at, calls[i].Address)
		if !found {
			continue
		}
		at = holder
		// Calls are left out with the native frames that run them.
		switch place := &places[at]; {
		case place.Omitted > 0:
		case place.Calls == nil:
			// Most stacks are known already, and need no copy.
			place.Calls = slices.Clip(calls[placed : i+1])
		default:
			place.Calls = append(place.Calls, calls[placed:i+1]...)
		}
		placed = i + 1
	}
	return calls[placed:]
}

// frameHolding returns the first step, from some step on, whose frame holds a stack address.
func frameHolding(steps []walk.Step, from int, addr uint64) (int, bool) {
	for i := from; i < len(steps); i++ {
		// A frame reaches up to its caller's sp, unless the caller is unknown or on another stack.
		end := steps[i].SP + 1
		if i+1 < len(steps) && onSameStack(&steps[i], &steps[i+1]) {
			end = steps[i+1].SP
		}
		if addr >= steps[i].SP && addr < end {
			return i, true
		}
	}
	return 0, false
}

func onSameStack(callee, caller *walk.Step) bool {
	return caller.SP >= callee.SP && caller.FoundBy != stack.BySignal && caller.FoundBy != stack.BySwitch
}
