package symbols

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"gostack/internal/format/debuginfo"
	"gostack/internal/format/elffile"
	"gostack/internal/format/pclntab"
	"gostack/internal/module"
)

// A resolver names the addresses of one file.
type resolver struct {
	options Options
	file    *module.File
	helpers *helpers
	warned  atomic.Bool

	// The Symbolizer's lock guards these.
	calls        map[uint64][]Call
	names, lines stage

	// Only the worker of the lines stage uses these.
	dwarf *debuginfo.Data
	// helper is the key of this file's process in helpers, or 0.
	helper helperID
}

// A lookup is one address on its way through the stages.
type lookup struct {
	addr  uint64
	calls []Call
	// isGo is set for Go code, of which Go's table says all there is to say.
	isGo   bool
	symbol elffile.Symbol
	// functionOffset is where the function starts, as Call has it.
	functionOffset uint64
	// order is the address's place among those that DWARF is asked about.
	order uint64
}

// findNames is the first stage, which reads only the tables that are quick to read.
func (r *resolver) findNames(lookups []*lookup, publish func(*lookup)) {
	for _, l := range lookups {
		l.calls = []Call{{}}
		r.guard(func() { r.fromTables(l) })
		publish(l)
	}
}

// findLines is the second stage.
func (r *resolver) findLines(lookups []*lookup, publish func(*lookup)) {
	native := slices.DeleteFunc(slices.Clone(lookups), func(l *lookup) bool { return l.isGo })
	if len(native) > 0 && r.openDWARF() {
		r.sortForDWARF(native)
		for _, l := range native {
			r.guard(func() { r.fromDWARF(l) })
			publish(l)
		}
	}
	if r.options.Delve && r.fromDelve(lookups) {
		for _, l := range lookups {
			publish(l)
		}
	}
}

// guard keeps a panic from costing more than one address.
func (r *resolver) guard(read func()) {
	if err := elffile.Guard(read); err != nil {
		r.warn(err)
	}
}

// warn reports a file's first damage, and any bug of ours.
func (r *resolver) warn(err error) {
	if errors.Is(err, elffile.ErrBug) {
		r.file.Warn(err)
	} else if !r.warned.Swap(true) {
		r.file.Warn(fmt.Errorf("debug information: %w", err))
	}
}

func (r *resolver) fromTables(l *lookup) {
	if fn, isGo := r.file.Go().Find(l.addr); isGo {
		l.calls = r.fromGoTable(fn, l.addr)
		l.isGo = true
		return
	}
	symbol, named := r.file.Symbol(l.addr)
	l.symbol = symbol
	// Some stubs stand for no named function, such as the first, which calls the
	// loader. No debug file would name them, so their section does.
	section, _ := stubSection(r.file, l.addr)
	l.calls[0].Function = cmp.Or(stubName(r.file, l.addr), symbol.Name, section)
	start := symbol.Start
	if !named {
		start = r.file.Function(l.addr).Start
	}
	if base, _ := r.file.Extent(); start > base {
		l.functionOffset = start - base
	}
}

func (r *resolver) fromGoTable(fn pclntab.Func, addr uint64) []Call {
	found := fn.Calls(addr)
	if r.options.NoLines {
		// A wrapper is left out of a goroutine's stack, and must not take along the function that was inlined into it.
		for len(found) > 1 && found[len(found)-1].Wrapper {
			found = found[:len(found)-1]
		}
		outermost := found[len(found)-1]
		return []Call{{Function: outermost.Function, Wrapper: outermost.Wrapper}}
	}
	calls := make([]Call, len(found))
	for i, call := range found {
		calls[i] = Call{Function: call.Function, File: call.File, Line: call.Line, StartLine: call.StartLine, Wrapper: call.Wrapper}
	}
	return calls
}

// present returns a copy of the calls, with names for people.
func (r *resolver) present(l *lookup) []Call {
	calls := slices.Clone(l.calls)
	for i := range calls {
		call := &calls[i]
		switch {
		case call.Function == "":
			call.FunctionOffset = l.functionOffset
		case r.options.NoDemangle:
		case l.isGo:
			call.Function = elideTypeArguments(call.Function)
		default:
			call.Function = readable(call.Function)
		}
	}
	return calls
}
