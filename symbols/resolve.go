package symbols

import (
	"cmp"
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

	// The Symbolizer's lock guards these.
	calls        map[uint64][]Call
	names, lines stage

	dwarf   *debuginfo.Data
	helpers *helpers
	// helper is the key of this file's process in helpers, or 0.
	helper helperID
	warned atomic.Bool
}

type lookup struct {
	addr  uint64
	calls []Call
	// isGo is set for Go code, of which Go's table says all there is to say.
	isGo   bool
	order  uint64
	symbol elffile.Symbol
	// functionOffset is where the function starts, as Call has it.
	functionOffset uint64
}

func (r *resolver) findNames(lookups []*lookup, publish func(*lookup)) {
	for _, l := range lookups {
		l.calls = []Call{{}}
		r.guard(func() error { return r.fromTables(l) })
		publish(l)
	}
}

func (r *resolver) findLines(lookups []*lookup, publish func(*lookup)) {
	for _, l := range lookups {
		if !l.isGo && r.openDWARF() {
			r.guard(func() error { l.order = r.dwarf.Order(l.addr); return nil })
		}
	}
	slices.SortFunc(lookups, func(a, b *lookup) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.addr, b.addr)) })
	for _, l := range lookups {
		if !l.isGo && r.dwarf != nil {
			r.guard(func() error { return r.fromDWARF(l) })
			publish(l)
		}
	}
	if r.options.Delve && r.fromDelve(lookups) {
		for _, l := range lookups {
			publish(l)
		}
	}
}

// guard keeps damage from costing more than one address, and reports it once.
func (r *resolver) guard(read func() error) {
	var err error
	if fault := elffile.Guard(func() { err = read() }); fault != nil {
		err = fault
	}
	if err != nil && !r.warned.Swap(true) {
		r.file.Warn(fmt.Errorf("debug information: %w", err))
	}
}

func (r *resolver) fromTables(l *lookup) error {
	if fn, isGo := r.file.Go().Find(l.addr); isGo {
		l.calls = r.fromGoTable(fn, l.addr)
		l.isGo = true
		return nil
	}
	symbol, named := r.file.Symbol(l.addr)
	l.symbol = symbol
	l.calls[0].Function = cmp.Or(stubName(r.file, l.addr), symbol.Name)
	if !named {
		symbol = r.file.Function(l.addr)
	}
	if base, _ := r.file.Extent(); symbol.Start > base {
		l.functionOffset = symbol.Start - base
	}
	return nil
}

func (r *resolver) fromGoTable(fn pclntab.Func, addr uint64) []Call {
	found := fn.Calls(addr)
	if r.options.NoLines {
		outermost := found[len(found)-1]
		return []Call{{Function: outermost.Function, Wrapper: outermost.Wrapper}}
	}
	calls := make([]Call, len(found))
	for i, call := range found {
		calls[i] = Call{Function: call.Function, File: call.File, Line: call.Line, StartLine: call.StartLine, Wrapper: call.Wrapper}
	}
	return calls
}

func (r *resolver) openDWARF() bool {
	debug := r.file.Debug()
	if r.dwarf != nil || !debug.HasDWARF() {
		return r.dwarf != nil
	}
	contents := func(o *module.Object) *elffile.File {
		if o == nil {
			return nil
		}
		return o.File
	}
	r.guard(func() error {
		r.dwarf = debuginfo.New(debug.File, debuginfo.Companions{
			Package: r.file.Path + ".dwp",
			Supplement: func() *elffile.File {
				o, err := r.file.Supplement(debug)
				if err != nil {
					r.file.Warn(err)
				}
				return contents(o)
			},
			Split: func(name string, accept func(*elffile.File) bool) *elffile.File {
				return contents(r.file.Companion(name, func(o *module.Object) bool { return accept(o.File) }))
			},
		})
		return nil
	})
	return r.dwarf != nil
}

func (r *resolver) fromDWARF(l *lookup) error {
	found, err := r.dwarf.Calls(l.addr)
	if len(found) == 0 {
		return err
	}
	calls := make([]Call, len(found))
	for i, call := range found {
		calls[i] = Call{Function: call.Function, File: call.File, Line: call.Line, StartLine: call.StartLine}
	}
	outermost := &calls[len(calls)-1]
	outermost.Function = chooseName(l.calls[0].Function, l.symbol.Aliases(), outermost.Function)
	l.calls = calls
	return err
}

// present returns a copy of the calls, with names for people.
func (r *resolver) present(l *lookup) []Call {
	calls, rename := slices.Clone(l.calls), readable
	if l.isGo {
		rename = elideTypeArguments
	}
	for i := range calls {
		if calls[i].Function == "" {
			calls[i].FunctionOffset = l.functionOffset
		}
		if !r.options.NoDemangle {
			calls[i].Function = rename(calls[i].Function)
		}
	}
	return calls
}
