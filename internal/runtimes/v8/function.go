package v8

import (
	"cmp"

	"gostack/internal/target/trace"
	"gostack/stack"
)

// A function is what never changes about a function of a script.
type function struct {
	name   string
	script *script
	// start is its position in the script.
	start int
	// positions is the table of its bytecode, or nil while V8 has made none.
	positions []byte
	// sparkplug is nil until its code of that tier has been met.
	sparkplug *sparkplugCode
	optimized map[compilation]*optimizedCode
}

// A shared is a function, with the objects that have it at this moment.
type shared struct {
	// function is nil for a builtin, which has no script.
	*function
	// info is its SharedFunctionInfo, and source its Script.
	info, source object
}

// sharedOf returns the SharedFunctionInfo of a JSFunction, or no object.
func (h *heap) sharedOf(reference uint64) object {
	closure := h.object(reference)
	if closure.kind < h.types.firstFunction || closure.kind > h.types.lastFunction {
		return object{}
	}
	// This stays out of the trail: a closure is often young, and nothing is copied from it.
	return h.asShared(h.unsigned(closure.addr+h.functionShared, word))
}

// asShared follows a reference to a SharedFunctionInfo or to its wrapper, or returns no object.
func (h *heap) asShared(reference uint64) object {
	info := h.object(reference)
	if info.is(h.types.sharedWrapper) {
		info = h.follow(info, wrapped)
	}
	if !info.is(h.types.shared) {
		return object{}
	}
	return info
}

// bytecodeOf returns the BytecodeArray of a SharedFunctionInfo, or no object.
func (h *heap) bytecodeOf(info object) object {
	data := h.follow(info, sharedData)
	if data.is(h.types.code) {
		data = h.follow(data, h.codeData)
	}
	return h.asBytecode(data)
}

func (h *heap) asBytecode(data object) object {
	if data.is(h.types.interpreterData) {
		data = h.follow(data, wrapped)
	}
	if !data.is(h.types.bytecode) {
		return object{}
	}
	return data
}

// identify returns the function of a SharedFunctionInfo on a thread.
func (e *engine) identify(tid int, info object) shared {
	h := &e.heap
	source := h.follow(info, e.sharedScript)
	// Node 20 puts this between the two for a debugger, and for coverage.
	if source.is(e.types.debug) {
		source = h.follow(source, debugInfoScript)
	}
	if !source.is(e.types.script) {
		return shared{info: info}
	}
	s := e.script(tid, source)
	number := h.unsigned(info.addr+e.sharedFlags+4, 4)
	fn := s.functions[number]
	if fn == nil {
		fn = &function{script: s}
		var compiled bool
		fn.name, fn.start, compiled = h.describe(info)
		fn.name = cmp.Or(h.initializerName(info), fn.name)
		if compiled {
			s.functions[number] = fn
			e.learn(s, entrySize+len(fn.name))
		}
	}
	return shared{function: fn, info: info, source: source}
}

// describe returns a function's name, or else the one that the parser inferred
// from its place. Only a compiled function has a ScopeInfo, which says more.
func (h *heap) describe(info object) (name string, start int, compiled bool) {
	scope := h.follow(info, h.sharedName)
	if !scope.is(h.types.scope) {
		return h.text(scope, longestName), 0, false
	}
	const (
		hasName, hasInferredName = 3 << 12, 1 << 14
		// From so many variables on, their names are in one table.
		manyVariables = 75
	)
	flags := h.field(scope, scopeFlags)
	if !h.earlyPosition {
		flags >>= 32
	}
	variables := uint64(max(h.integer(scope, scopeLocalCount), 0))
	at := h.scopeVariables + 2*variables*word
	if variables >= manyVariables {
		at = h.scopeVariables + (1+variables)*word
	}
	if flags&hasName != 0 {
		name = h.text(h.follow(scope, at), longestName)
		at += 2 * word
	}
	if flags&hasInferredName != 0 {
		name = cmp.Or(name, h.text(h.follow(scope, at), longestName))
		at += word
	}
	if h.earlyPosition {
		at = scopeLocalCount + word
	}
	return name, h.integer(scope, at), true
}

// initializerName returns what V8's traces call a function that sets the fields
// of a class, and "" for any other. From Node 22 its own name is that of the class.
func (h *heap) initializerName(info object) string {
	// Their kinds are the last: those for an instance, and then as many for the class itself.
	const kindMask, firstInitializer = 31, 24
	switch kind := h.unsigned(info.addr+h.sharedFlags, 4) & kindMask; {
	case kind < firstInitializer:
		return ""
	case kind < firstInitializer+h.initializerKinds:
		return "<instance_members_initializer>"
	}
	return "<static_initializer>"
}

// appendBuiltin appends the call of a function that has no script. One without a name is V8's own affair.
func (e *engine) appendBuiltin(calls []trace.Call, info object) []trace.Call {
	name, _, _ := e.heap.describe(info)
	if name == "" {
		return calls
	}
	return append(calls, trace.Call{Language: stack.JavaScript, Function: name + stack.BuiltinSuffix})
}

// appendAt appends the call of a function that is at a position in its script.
func (e *engine) appendAt(calls []trace.Call, fn shared, position int) []trace.Call {
	return append(calls, trace.Call{
		Language: stack.JavaScript, Function: cmp.Or(fn.name, stack.Anonymous), File: fn.script.file,
		Line: e.line(fn.script, fn.source, position), StartLine: e.line(fn.script, fn.source, fn.start),
	})
}

// appendInBytecode appends the call of a function that is at an offset in its bytecode.
func (e *engine) appendInBytecode(calls []trace.Call, fn shared, offset int) []trace.Call {
	if fn.positions == nil {
		if table := e.heap.follow(e.heap.bytecodeOf(fn.info), e.bytecodePositions); e.heap.isBytes(table) {
			fn.positions = e.heap.bytes(table)
			e.learn(fn.script, len(fn.positions))
		}
	}
	return e.appendAt(calls, fn, e.positionAt(fn.positions, offset).or(fn.start))
}
