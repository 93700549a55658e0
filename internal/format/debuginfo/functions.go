package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// An outline is what one pass over a unit finds.
type outline struct {
	// functions are owned by the offsets of their entries.
	functions spans
	// scopes has, for the offset of each function, class and namespace that is
	// inside another, the offset of that one.
	scopes map[uint64]uint64
}

func (u *unit) readOutline() (*outline, error) {
	found := &outline{scopes: map[uint64]uint64{}}
	// around has the innermost scope at each depth, or 0.
	var around [maxNesting + 2]uint64
	t := u.tour(u.firstEntry)
	for t.next() {
		scope := around[t.depth]
		around[t.depth+1] = scope
		isFunction := t.tag == dwarf.TagSubprogram
		isContainer := t.hasChildren && isScope(t.tag)
		if !isFunction && !isContainer {
			continue
		}
		around[t.depth+1] = t.offset
		if scope != 0 {
			found.scopes[t.offset] = scope
		}
		if isFunction && (t.has(attrHighPC) || t.has(attrRanges)) {
			e := u.entryAt(t.offset)
			found.functions = u.appendCode(found.functions, &e, t.offset)
		}
	}
	found.functions = found.functions.sorted()
	return found, t.err
}

func isScope(tag dwarf.Tag) bool {
	return tag == dwarf.TagNamespace || tag == dwarf.TagClassType || tag == dwarf.TagStructType || tag == dwarf.TagUnionType
}

// A function is one with code, and the calls that were inlined into it.
type function struct {
	// bodies has the function itself first, and each inlined call after its caller.
	bodies []body
	// code is owned by indexes of bodies, and is in their order.
	code spans
	err  error
}

type body struct {
	offset uint64
	// caller is an index of bodies.
	caller int
}

func (u *unit) functionAt(offset uint64) *function {
	if f := u.lastFunction; f != nil && f.bodies[0].offset == offset {
		return f
	}
	f := &function{bodies: []body{{offset: offset}}}
	// inside has the index of the innermost body at each depth.
	const otherFunction = -1
	var inside [maxNesting + 2]int
	t := u.tour(offset)
	for t.next() {
		current := inside[t.depth]
		switch {
		case t.tag == dwarf.TagSubprogram && t.depth > 0:
			current = otherFunction
		case t.tag == dwarf.TagInlinedSubroutine && current != otherFunction:
			f.bodies = append(f.bodies, body{offset: t.offset, caller: current})
			current = len(f.bodies) - 1
			e := u.entryAt(t.offset)
			f.code = u.appendCode(f.code, &e, uint64(current))
		}
		inside[t.depth+1] = current
	}
	f.err = t.err
	u.lastFunction = f
	return f
}

// chain returns the offsets of the bodies that hold an address, innermost first.
func (f *function) chain(addr uint64) []uint64 {
	index := 0
	for _, s := range slices.Backward(f.code) {
		if s.holds(addr) && !s.discarded() {
			index = int(s.owner)
			break
		}
	}
	var offsets []uint64
	for ; index != 0; index = f.bodies[index].caller {
		offsets = append(offsets, f.bodies[index].offset)
	}
	return append(offsets, f.bodies[0].offset)
}

// calls returns the calls at an address, innermost first.
func (u *unit) calls(addr uint64, lines *lineTable) ([]Call, error) {
	outline, err := u.outline()
	offset, found := outline.functions.find(addr)
	if !found {
		return []Call{lines.at(addr, position{}).call()}, err
	}
	f := u.functionAt(offset)
	chain := f.chain(addr)
	declared := make([]declaration, len(chain))
	for i, offset := range chain {
		declared[i] = u.declaration(offset)
	}

	holder := declared[len(chain)-1]
	start := position{line: holder.line}
	if holder.fileOf == u {
		start.file = lines.file(holder.file)
	}
	at := lines.at(addr, start)
	var calls []Call
	for i, offset := range chain {
		e := u.entryAt(offset)
		if i+1 < len(chain) && isOwnPart(&e, declared[i], declared[i+1]) {
			continue
		}
		call := at.call()
		call.Function = declared[i].name
		call.StartLine = int(declared[i].line)
		calls = append(calls, call)
		at = position{lines.file(e[attrCallFile].number), e[attrCallLine].number}
	}
	return calls, cmp.Or(err, f.err)
}

// isOwnPart reports whether an inlined call is one that the source does not
// have. gcc splits a function into a quick test and the rest, and often inlines
// the rest again. It also builds one variant of a destructor from another. Either
// way it says that the function calls itself from its own name, where no real
// recursion can stand.
func isOwnPart(call *entry, callee, caller declaration) bool {
	sameFunction := callee.plain == caller.plain && callee.line == caller.line && callee.line != 0
	return sameFunction && call[attrCallLine].number == callee.line && call[attrCallColumn].number == callee.column
}
