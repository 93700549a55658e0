package symbols

import (
	"cmp"
	"slices"

	"gostack/internal/format/debuginfo"
	"gostack/internal/format/elffile"
	"gostack/internal/module"
)

// openDWARF reports whether the file has DWARF, of its own or in a debug file.
func (r *resolver) openDWARF() bool {
	if r.dwarf != nil {
		return true
	}
	if debug := r.file.Debug(); debug.HasDWARF() {
		r.guard(func() { r.dwarf = debuginfo.New(debug.File, r.companions(debug)) })
	}
	return r.dwarf != nil
}

func (r *resolver) companions(debug *module.Object) debuginfo.Companions {
	return debuginfo.Companions{
		Package: r.file.Path + ".dwp",
		Supplement: func() *elffile.File {
			o, err := r.file.Supplement(debug)
			if err != nil {
				r.file.Warn(err)
			}
			return contentsOf(o)
		},
		Split: func(name string, accept func(*elffile.File) bool) *elffile.File {
			o := r.file.Companion(name, func(o *module.Object) bool { return accept(o.File) })
			return contentsOf(o)
		},
	}
}

func contentsOf(o *module.Object) *elffile.File {
	if o == nil {
		return nil
	}
	return o.File
}

// sortForDWARF puts lookups in the order in which DWARF answers them most cheaply.
func (r *resolver) sortForDWARF(lookups []*lookup) {
	for _, l := range lookups {
		r.guard(func() { l.order = r.dwarf.Order(l.addr) })
	}
	slices.SortFunc(lookups, func(a, b *lookup) int {
		return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.addr, b.addr))
	})
}

// fromDWARF adds lines and inlined calls to a lookup that has been through the first stage.
func (r *resolver) fromDWARF(l *lookup) {
	found, err := r.dwarf.Calls(l.addr)
	if err != nil {
		r.warn(err)
	}
	if len(found) == 0 {
		return
	}
	calls := make([]Call, len(found))
	for i, call := range found {
		calls[i] = Call{Function: call.Function, File: call.File, Line: call.Line, StartLine: call.StartLine}
	}
	outermost := &calls[len(calls)-1]
	outermost.Function = chooseName(l.calls[0].Function, l.symbol.Aliases(), outermost.Function)
	l.calls = calls
}
