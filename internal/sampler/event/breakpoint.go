package event

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/elffile"
	"gostack/internal/format/perfevent"
	"gostack/internal/module"
	"gostack/internal/source/perfring"
	"gostack/internal/target"
	"gostack/symbols"
)

// Calls and writes are both caught by the processor's breakpoints, which change
// no byte of the target and need no privilege. A uprobe would write to its code.

// maxBreakpoints is how many a thread can have on x86, and on most ARM cores.
const maxBreakpoints = 4

// The kinds of breakpoint.
const (
	onWrite   = 2
	onExecute = 4
)

// AtCode returns a breakpoint on an instruction, which fires each time.
func AtCode(addr uint64) perfevent.Attr {
	// x86 wants the size of a word here, and ARM that of an instruction.
	length := uint64(4)
	if perfring.Machine().LR == arch.NoReg {
		length = strconv.IntSize / 8
	}
	return perfevent.Attr{
		Type: unix.PERF_TYPE_BREAKPOINT, Bp_type: onExecute, Ext1: addr, Ext2: length, Sample: 1,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
}

func (e *Event) breakpoint(addr, size uint64) perfevent.Attr {
	attr := AtCode(addr)
	if e.kind == write {
		attr.Bp_type = onWrite
		attr.Ext2 = size
		attr.Bits = e.attr.Bits
	}
	attr.Sample = uint64(e.Every)
	// In the next program the address would be that of something else.
	attr.Bits |= perfring.RemoveOnExec
	return attr
}

func (e *Event) breakpoints(in *target.Target) ([]Trigger, error) {
	found, err := e.find(in.Loaded())
	if err != nil {
		return nil, err
	}
	var triggers []Trigger
	for _, d := range found {
		if e.kind == call {
			triggers = append(triggers, Trigger{Attr: e.breakpoint(d.Start, 0)})
			continue
		}
		// A breakpoint covers an aligned word, or an aligned part of one.
		for addr := d.Start; addr < d.End && len(triggers) <= maxBreakpoints; {
			size := uint64(strconv.IntSize / 8)
			for addr%size != 0 || size > d.End-addr {
				size /= 2
			}
			triggers = append(triggers, Trigger{Attr: e.breakpoint(addr, size)})
			addr += size
		}
	}
	switch {
	case len(triggers) <= maxBreakpoints:
		return triggers, nil
	case len(found) == 1:
		return nil, fmt.Errorf("%s has %d bytes, and the processor can watch %d words", e.subject, found[0].End-found[0].Start, maxBreakpoints)
	}
	return nil, fmt.Errorf("%d symbols have that name, and the processor can watch %d places; give a linker's name, such as %s", len(found), maxBreakpoints, found[0].Name)
}

// find returns the definitions of the event's subject, at their addresses in the process.
func (e *Event) find(modules []*module.Module) ([]elffile.Definition, error) {
	var found []elffile.Definition
	// Only a name that holds this can be worth demangling.
	lastPart := e.subject[strings.LastIndexByte(e.subject, ':')+1:]
	lastPart, _, _ = strings.Cut(lastPart, "<")
	err := e.eachDefinition(modules, func(d elffile.Definition) {
		named := d.Name == e.subject || strings.Contains(d.Name, lastPart) && symbols.Readable(d.Name) == e.subject && !isFragment(d.Name)
		if named && !slices.ContainsFunc(found, func(other elffile.Definition) bool { return other.Start == d.Start }) {
			found = append(found, d)
		}
	})
	is := func(kind elffile.DefinitionKind) bool {
		return slices.ContainsFunc(found, func(d elffile.Definition) bool { return d.Kind == kind })
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, e.notFound(modules)
	case is(elffile.IndirectFunction):
		return nil, errors.New("the loader chooses among several versions of that function; give the one that a profile shows")
	case is(elffile.ThreadVariable):
		return nil, errors.New("each thread has its own copy of that variable, which cannot be watched")
	}
	return found, nil
}

// isFragment reports whether a symbol is a piece that the compiler split off a
// function. Reaching it is no further call.
func isFragment(name string) bool {
	return strings.Contains(name, ".cold") || strings.Contains(name, ".part.")
}

func (e *Event) notFound(modules []*module.Module) error {
	var near nearNames
	_ = e.eachDefinition(modules, func(d elffile.Definition) { near.offer(e.subject, symbols.Readable(d.Name)) }) // It has just succeeded.
	what := "function"
	if e.kind == write {
		what = "global variable"
	}
	advice := "it may be inlined everywhere, stripped, or in a library that is loaded later"
	return fmt.Errorf("it has no %s called %s%s", what, e.subject, near.or(advice))
}

// eachDefinition visits the functions or the variables, whichever the event is about.
func (e *Event) eachDefinition(modules []*module.Module, visit func(elffile.Definition)) error {
	return elffile.Guard(func() {
		for _, m := range modules {
			for d := range m.File.Definitions() {
				isCode := d.Kind == elffile.Function || d.Kind == elffile.IndirectFunction
				if isCode == (e.kind == call) {
					d.Start += m.Bias
					d.End += m.Bias
					visit(d)
				}
			}
		}
	})
}
