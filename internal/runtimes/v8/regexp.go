package v8

import (
	"slices"
	"strings"

	"gostack/internal/target/trace"
	"gostack/stack"
)

// Neither the code of a regular expression nor its bytecode leads to its source.
// But its callers keep the JSRegExp on the stack, and that leads to both.

const (
	// maxSearched bounds the words of the stack that are searched.
	maxSearched = 512
	// longestPattern is how much of a pattern is shown.
	longestPattern = 80
)

func (r *reading) addCompiledRegexp(f frame, c code) {
	r.addRegexp(f.index, f.index+1, func(part object) bool { return part.exists() && part == c.object })
}

// addInterpretedRegexp looks for V8's interpreter of regular expressions among
// the innermost steps, which are in C++. V8 compiles one only for its second use.
func (r *reading) addInterpretedRegexp(inCxx int) {
	// The interpreter's loop is a few calls below V8's own code.
	const deepest = 6
	for i := inCxx - 1; i >= max(inCxx-deepest, 0); i-- {
		name, _, _ := r.process.Space().Function(lookup(r.steps[i].PC, r.steps[i].Exact))
		if !strings.Contains(name, "IrregexpInterpreter") && !strings.Contains(name, "RawMatch") {
			continue
		}
		inUse := r.references(0, inCxx)
		r.addRegexp(i, inCxx, func(part object) bool { return r.heap.isBytes(part) && slices.Contains(inUse, part.addr+1) })
		return
	}
}

// addRegexp adds a call to one step. It seeks the expression in a few steps from another on.
func (r *reading) addRegexp(step, caller int, isRunning func(part object) bool) {
	const callers = 4
	pattern := "..."
	for _, reference := range r.references(caller, caller+callers) {
		if o := r.heap.object(reference); o.is(r.types.regexp) && r.heap.hasPart(o, isRunning) {
			pattern = r.heap.pattern(o)
			break
		}
	}
	r.calls = append(r.calls, trace.Call{Language: stack.JavaScript, Function: "/" + pattern + "/" + stack.RegexpSuffix, Address: r.steps[step].SP})
}

// references returns the words that may refer to objects, in the frames from one step up to another.
func (r *reading) references(from, to int) []uint64 {
	last := len(r.steps) - 1
	start, end := r.steps[min(from, last)].SP, r.steps[min(to, last)].SP
	var found []uint64
	for at := start; at < min(end, start+maxSearched*word); at += word {
		if value, _ := r.stack.Word(at); isPointer(value) {
			found = append(found, value)
		}
	}
	return found
}

// hasPart reports whether one of the things that a JSRegExp was compiled to passes a test.
func (h *heap) hasPart(regexp object, test func(part object) bool) bool {
	// These words have the code and the bytecode for each width of string, in an order that varies.
	const first, last = 3, 8
	data := h.follow(regexp, regexpData)
	for i := uint64(first); i <= last; i++ {
		part := h.follow(data, i*word)
		if part.is(h.types.codeWrapper) {
			part = h.follow(part, wrapped)
		}
		if test(part) {
			return true
		}
	}
	return false
}

func (h *heap) pattern(regexp object) string {
	source := h.follow(regexp, regexpSource)
	text := h.text(source, longestPattern)
	if h.length(source) > longestPattern {
		text += "..."
	}
	return text
}
