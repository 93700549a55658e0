package v8

import (
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/target/trace"
)

// A compilation tells apart the optimised codes of one function.
type compilation struct {
	id   int
	size uint64
}

// An optimizedCode is what never changes about one compilation by Maglev or TurboFan.
type optimizedCode struct {
	// positions and inlinings are TurboFan's tables. Maglev leaves them empty.
	positions, inlinings []byte
	translations         []byte
	points               []point
	// sites has the calls at the places that have been met.
	sites map[site][]trace.Call
}

type site struct {
	offset int
	exact  bool
}

// An optimized is an optimizedCode, with the objects that have it at this moment.
type optimized struct {
	*optimizedCode
	*engine
	tid   int
	code  code
	outer shared
	// data is the code's DeoptimizationData.
	data object
}

// ownerOf returns the SharedFunctionInfo of optimised code, or no object.
func (h *heap) ownerOf(c code) object {
	return h.asShared(h.element(h.follow(c.object, h.codeData), h.deoptShared))
}

// optimizedCalls returns the calls at a pc in optimised code, innermost first,
// or nil if they cannot be read. The result must not be changed.
func (e *engine) optimizedCalls(tid int, fn shared, c code, pc uint64, exact bool) []trace.Call {
	o := optimized{engine: e, tid: tid, code: c, outer: fn, data: e.heap.follow(c.object, e.codeData)}
	key := compilation{id: e.heap.integerAt(o.data, e.deoptID), size: c.size}
	o.optimizedCode = fn.optimized[key]
	if o.optimizedCode == nil {
		if !o.load() {
			return nil
		}
		if fn.optimized == nil {
			fn.optimized = map[compilation]*optimizedCode{}
		}
		fn.optimized[key] = o.optimizedCode
	}

	at := site{offset: int(pc - c.start), exact: exact}
	calls, known := o.sites[at]
	if known {
		return calls
	}
	calls = o.callsAt(at)
	for i := range len(calls) - 1 {
		calls[i].Inlined = true
	}
	lacksLine := func(call trace.Call) bool { return call.File != "" && call.Line == 0 }
	if calls != nil && !slices.ContainsFunc(calls, lacksLine) {
		o.sites[at] = calls
		e.learn(fn.script, entrySize*len(calls))
	}
	return calls
}

// load copies the tables, and reports whether they were there.
func (o *optimized) load() bool {
	h := &o.heap
	o.optimizedCode = &optimizedCode{
		positions:    h.bytes(h.follow(o.code.object, o.codeData+word)),
		inlinings:    h.bytes(h.object(h.element(o.data, o.deoptInlinings))),
		translations: h.bytes(h.object(h.element(o.data, deoptTranslations))),
		sites:        map[site][]trace.Call{},
	}
	if o.translations == nil {
		return false
	}
	o.points = o.findPoints()
	o.learn(o.outer.script, entrySize+len(o.positions)+len(o.inlinings)+len(o.translations)+2*word*len(o.points))
	return true
}

// callsAt prefers what V8's own stack traces use, which is there for every call of JavaScript.
func (o *optimized) callsAt(at site) []trace.Call {
	nearest, found := nearestPoint(o.points, at.offset)
	switch {
	case found && nearest.offset == at.offset && !at.exact:
		return o.translate(nearest)
	case len(o.positions) > 0 && at.exact:
		return o.expand(o.positionAt(o.positions, at.offset))
	case len(o.positions) > 0:
		return o.expand(o.positionAt(o.positions, at.offset-1))
	case found:
		return o.translate(nearest)
	}
	return o.appendAt(nil, o.outer, o.outer.start)
}

// literal returns a value that the code refers to by a number.
func (o *optimized) literal(index int) uint64 {
	return o.heap.element(o.heap.object(o.heap.element(o.data, o.deoptLiterals)), uint64(index))
}

// inlined returns a function that the code refers to by a number.
func (o *optimized) inlined(index int) (shared, bool) {
	info := o.heap.asShared(o.literal(index))
	fn := o.identify(o.tid, info)
	return fn, fn.function != nil
}

// maxInlined bounds the calls at one address.
const maxInlined = 256

// expand returns the calls at a position, by the table of inlined calls. An
// entry has the position of the call, and the function that was called.
func (o *optimized) expand(at position) []trace.Call {
	const inliningSize = 16
	var calls []trace.Call
	for depth := 0; at.inlining() >= 0; depth++ {
		entry := decode.Slice(o.inlinings, uint64(at.inlining())*inliningSize, inliningSize)
		fn, found := o.outer, true
		if index := int32(decode.Uint(entry, word, 4)); index >= 0 {
			fn, found = o.inlined(int(index))
		}
		if entry == nil || !found || depth == maxInlined {
			return nil
		}
		calls = o.appendAt(calls, fn, at.or(fn.start))
		at = position(decode.Uint(entry, 0, word))
	}
	return o.appendAt(calls, o.outer, at.or(o.outer.start))
}

// translate returns the calls that V8 would rebuild if it gave up the code at a point.
func (o *optimized) translate(p point) []trace.Call {
	start := o.heap.integerAt(o.data, o.deoptEntry(p.entry)+entryTranslation)
	frames := o.opcodes.frames(o.translations, start)
	var calls []trace.Call
	for i, frame := range slices.Backward(frames) {
		if frame.inBuiltin {
			calls = o.appendBuiltin(calls, o.heap.sharedOf(o.literal(frame.closure)))
			continue
		}
		fn, found := o.inlined(frame.literal)
		if !found || i == 0 && fn.function != o.outer.function {
			return nil
		}
		calls = o.appendInBytecode(calls, fn, frame.offset)
	}
	return calls
}
