package pclntab

import (
	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/stack"
)

// Row returns the unwind rules at an address, or nil.
func (f Func) Row(addr uint64) *cfi.Row {
	a := f.table.arch
	name := f.Name()
	size := f.value(f.field(frameSizesField), addr)
	if size < 0 || buildsCFrame(a, name) {
		return nil
	}
	row := &cfi.Row{
		From:     stack.ByGoTable,
		Switches: f.flags()&flagWritesSP != 0,
		Injected: name == "runtime.sigpanic" || name == "runtime.asyncPreempt",
	}
	var fp cfi.Rule
	if a.LR == arch.NoReg {
		fp = placePushedReturn(row, a, size)
	} else {
		fp = placeLinkedReturn(row, a, size)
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
		row.Return = cfi.Rule{Kind: cfi.Undefined}
		row.Switches = false
	}
	return row
}

// buildsCFrame reports whether a function is called from C, and saves registers
// that the walk needs in places that only its code tells.
func buildsCFrame(a *arch.Arch, name string) bool {
	switch name {
	case "crosscall2":
		return a.LR != arch.NoReg
	case "runtime.sigtramp":
		return a == arch.ARM
	case "runtime.racecallbackthunk":
		// One of the registers that it saves holds the goroutine's sp.
		return true
	}
	return false
}

// placePushedReturn sets the CFA and the return address where a call pushes
// that address. It returns the rule for the frame pointer.
func placePushedReturn(row *cfi.Row, a *arch.Arch, size int64) cfi.Rule {
	word := int64(a.Word)
	row.CFA = cfi.Register(a.SP, size+word)
	row.Return = cfi.Slot(-word)
	if size == 0 {
		return cfi.Rule{Kind: cfi.Unchanged}
	}
	return cfi.Slot(-2 * word)
}

// placeLinkedReturn does the same where a call sets a link register.
func placeLinkedReturn(row *cfi.Row, a *arch.Arch, size int64) cfi.Rule {
	word := int64(a.Word)
	var pushed int64
	if row.Injected {
		// The signal handler pushed the interrupted link register, and kept
		// arm64's sp aligned.
		pushed = word
		if a == arch.ARM64 {
			pushed = 16
		}
		row.Saved = append(row.Saved, cfi.Saved{Reg: a.LR, Rule: cfi.Slot(-pushed)})
	}
	row.CFA = cfi.Register(a.SP, size+pushed)
	if size == 0 {
		row.Return = cfi.Register(a.LR, 0)
		return cfi.Rule{Kind: cfi.Unchanged}
	}
	row.Return = cfi.Slot(-size - pushed)
	return cfi.Slot(-size - pushed - word)
}
