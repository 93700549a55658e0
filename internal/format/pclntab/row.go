package pclntab

import (
	"gostack/internal/arch"
	"gostack/internal/format/cfi"
	"gostack/stack"
)

// Row returns the unwind rules at an address, or nil.
func (f Func) Row(addr uint64) *cfi.Row {
	size := f.value(f.field(frameSizesField), addr)
	if size < 0 {
		return nil
	}
	a, name := f.table.arch, f.Name()
	// These build a C frame by hand, with the link register elsewhere than Go
	// puts it. Their code tells where.
	if name == "crosscall2" && a.LR != arch.NoReg || name == "runtime.sigtramp" && a == arch.ARM {
		return nil
	}
	word := int64(a.Word)
	row := &cfi.Row{
		From:     stack.ByGoTable,
		Switches: f.flags()&flagWritesSP != 0,
		Injected: name == "runtime.sigpanic" || name == "runtime.asyncPreempt",
	}
	fp := cfi.Rule{Kind: cfi.Unchanged}
	if a.LR == arch.NoReg {
		row.CFA, row.Return = cfi.Register(a.SP, size+word), cfi.Slot(-word)
		if size > 0 {
			fp = cfi.Slot(-2 * word)
		}
	} else {
		if row.Injected {
			// The signal handler pushed the interrupted link register, and
			// kept arm64's sp aligned.
			pushed := word
			if a == arch.ARM64 {
				pushed = 16
			}
			row.Saved = append(row.Saved, cfi.Saved{Reg: a.LR, Rule: cfi.Slot(-pushed)})
			row.CFA.Offset = pushed
		}
		row.CFA, row.Return = cfi.Register(a.SP, size+row.CFA.Offset), cfi.Register(a.LR, 0)
		if size > 0 {
			row.Return, fp = cfi.Slot(-row.CFA.Offset), cfi.Slot(-row.CFA.Offset-word)
		}
	}
	// Go code preserves no register but the frame pointer, and that only on
	// 64-bit machines.
	for reg := range arch.Reg(arch.NumRegs) {
		if reg == a.FP && a.Word == 8 {
			row.Saved = append(row.Saved, cfi.Saved{Reg: reg, Rule: fp})
		} else if a.Preserved.Has(reg) {
			row.Saved = append(row.Saved, cfi.Saved{Reg: reg, Rule: cfi.Rule{Kind: cfi.Undefined}})
		}
	}
	// The runtime's own tracebacks stop at sigtramp, but a signal frame lies beyond it.
	if f.flags()&flagOutermost != 0 && name != "runtime.sigtramp" {
		row.Return, row.Switches = cfi.Rule{Kind: cfi.Undefined}, false
	}
	return row
}
