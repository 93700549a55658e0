package trace

import (
	"fmt"
	"strings"
	"testing"

	"gostack/stack"
	"gostack/walk"
)

// native returns steps whose pcs count from 1, at some stack pointers.
func native(sps ...uint64) []walk.Step {
	var steps []walk.Step
	for i, sp := range sps {
		steps = append(steps, walk.Step{PC: uint64(i + 1), SP: sp, FoundBy: stack.ByCFI})
	}
	return steps
}

func call(function string, addr uint64) Call {
	return Call{Language: "toy", Function: function, Line: 1, Address: addr}
}

func share(table *Table, found Walk) *Trace { return table.Share(&found, func(*Place) {}) }

// layout shows calls by name, and native frames by pc.
func layout(t *Trace) string {
	var words []string
	for _, place := range t.Places {
		for _, c := range place.Calls {
			words = append(words, c.Function)
		}
		words = append(words, fmt.Sprint(place.PC))
	}
	return strings.Join(words, " ")
}

func TestCallsGoBeforeTheFrameThatHoldsTheirAddress(t *testing.T) {
	onSignalStack := native(100, 200, 9000, 9100)
	onSignalStack[2].FoundBy = stack.BySignal
	tests := map[string]struct {
		found Walk
		want  string
	}{
		"an interpreter that C has called back": {
			Walk{native(100, 200, 300, 400, 500), stack.Complete, [][]Call{{call("a", 250), call("b", 250), call("c", 400)}}},
			"1 a b 2 3 c 4 5",
		},
		"two languages": {
			Walk{native(100, 200, 300, 400), stack.Complete, [][]Call{{call("outer", 310)}, {call("inner", 110)}}},
			"inner 1 2 outer 3 4",
		},
		"a call with no address goes with its caller": {
			Walk{native(100, 200, 300), stack.Complete, [][]Call{{call("a", 0), call("b", 210)}}},
			"1 a b 2 3",
		},
		"calls outlast a walk that broke off": {
			Walk{native(100, 200), stack.NoUnwindInfo, [][]Call{{call("a", 150), call("b", 900)}}},
			"a 1 2 b 0",
		},
		"but not --depth": {
			Walk{native(100, 200), stack.Depth, [][]Call{{call("a", 150), call("b", 900)}}},
			"a 1 2",
		},
		"the gap between two stacks is in no frame": {
			Walk{onSignalStack, stack.Complete, [][]Call{{call("a", 5000), call("b", 9050)}}},
			"1 2 a b 3 4",
		},
		"a task has no native frames": {
			Walk{nil, stack.Complete, [][]Call{{call("a", 0), call("b", 0)}}},
			"a b 0",
		},
	}
	for name, test := range tests {
		if got := layout(share(&Table{}, test.found)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOnlyStacksThatShowTheSameShareATrace(t *testing.T) {
	base := func() Walk { return Walk{native(100, 200, 300), stack.Complete, [][]Call{{call("a", 210)}}} }
	var table Table
	first := share(&table, base())

	elsewhere := Walk{native(5100, 5200, 5300), stack.Complete, [][]Call{{call("a", 5220)}}}
	if share(&table, elsewhere) != first {
		t.Error("the same stack on another thread got a trace of its own")
	}
	for name, change := range map[string]func(*Walk){
		"address":  func(w *Walk) { w.Steps[2].PC++ },
		"end":      func(w *Walk) { w.End = stack.Depth },
		"mark":     func(w *Walk) { w.Steps[2].Guessed = true },
		"method":   func(w *Walk) { w.Steps[2].FoundBy = stack.ByCode },
		"function": func(w *Walk) { w.Calls[0][0].Function = "b" },
		"file":     func(w *Walk) { w.Calls[0][0].File = "b.toy" },
		"line":     func(w *Walk) { w.Calls[0][0].Line++ },
		"position": func(w *Walk) { w.Calls[0][0].Address = 110 },
	} {
		other := base()
		change(&other)
		if share(&table, other) == first {
			t.Errorf("a stack with another %s shares the trace", name)
		}
	}
}

func TestAThreadThatSpinsKeepsItsCallers(t *testing.T) {
	at := func(pc uint64, innerLine, outerLine int) *Trace {
		found := Walk{native(100, 200), stack.Complete, [][]Call{{call("inner", 110), call("outer", 110)}}}
		found.Steps[0].PC = pc
		found.Calls[0][0].Line = innerLine
		found.Calls[0][1].Line = outerLine
		return share(&Table{}, found)
	}
	if !SameCallers(at(1, 5, 20), at(9, 6, 20)) {
		t.Error("a move within the innermost function counts as a new stack")
	}
	if SameCallers(at(1, 5, 20), at(1, 5, 21)) {
		t.Error("an interpreter that has moved on counts as the same stack")
	}
	if SameCallers(NotCaptured, NotCaptured) {
		t.Error("two unknown stacks count as the same")
	}
}

func TestATableForgetsOnlyWhenItIsLarge(t *testing.T) {
	var table Table
	small := Walk{Steps: native(100), End: stack.Complete}
	first := share(&table, small)
	table.Trim()
	if share(&table, small) != first {
		t.Fatal("a small table was emptied")
	}
	share(&table, Walk{Steps: make([]walk.Step, maxPlaces), End: stack.Depth})
	table.Trim()
	if share(&table, small) == first {
		t.Fatal("a large table was kept")
	}
}
