package walk

import (
	"encoding/binary"
	"errors"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

func (c *cursor) byTable(caller *frame) stack.End {
	row := c.site.row
	if row.Switches {
		return c.acrossSwitch(caller)
	}
	// ARM's table is wrong inside a prologue or an epilogue, where only an
	// interrupted function can stand. The function's code is right there too.
	unreliable := row.From == stack.ByExidx && c.exact
	if unreliable && c.options.Unwind == Auto && c.byCode(caller) == onward {
		return onward
	}
	end := c.apply(row, &c.regs, caller)
	switch {
	case end == stack.MissingRegister:
		return c.recoverRegisters(caller)
	case end != onward:
		return end
	// A record gives sp only if the callee did not realign its stack, so what a
	// table makes of that sp is tested too.
	case (unreliable || c.foundBy == stack.ByFramePointer && row.From != stack.ByGoTable) && !c.fits(caller):
		return stack.NoUnwindInfo
	}
	// A function that runs its callee on a higher stack has a table that leads
	// down. So does one whose frame was overwritten, hence the call test.
	if !caller.crossed && c.bottom(caller) < c.floor {
		caller.descended = c.fits(caller)
	}
	return onward
}

// apply computes the caller's registers from a row.
func (c *cursor) apply(row *cfi.Row, regs *arch.Regs, caller *frame) stack.End {
	cfa, end := c.evaluate(&row.CFA, regs, 0)
	if end != onward {
		return end
	}
	pc, end := c.evaluate(&row.Return, regs, cfa)
	if end != onward {
		return end
	}
	*caller = frame{regs: *regs, foundBy: row.From, exact: row.Signal || row.Injected, crossed: row.Signal}
	caller.regs.Keep(c.arch.Preserved)
	caller.regs.Set(c.arch.SP, cfa)
	for i := range row.Saved {
		saved := &row.Saved[i]
		if saved.Rule.Kind == cfi.Unchanged {
			continue
		}
		value, end := c.evaluate(&saved.Rule, regs, cfa)
		// Tables go on naming a slot after an epilogue has popped it. A perf sample
		// has nothing below sp, but the register has its caller's value again.
		popped := c.exact && saved.Rule.Kind == cfi.AtOffset && cfa+uint64(saved.Rule.Offset) < regs.Value(c.arch.SP)
		switch {
		case end == onward:
			caller.regs.Set(saved.Reg, value)
		case !popped:
			// A register that cannot be read matters only if a later rule needs it.
			caller.regs.Forget(saved.Reg)
		}
	}
	c.setPC(caller, pc)
	return onward
}

func (c *cursor) evaluate(rule *cfi.Rule, regs *arch.Regs, cfa uint64) (uint64, stack.End) {
	value := cfa + uint64(rule.Offset)
	switch rule.Kind {
	case cfi.Unchanged, cfi.Undefined:
		return 0, stack.MissingRegister
	case cfi.InRegister:
		base, known := regs.Get(rule.Reg)
		if !known {
			return 0, stack.MissingRegister
		}
		value = base + uint64(rule.Offset)
	case cfi.AtExpression, cfi.IsExpression:
		var end stack.End
		value, end = c.expression(rule.Expression, regs, cfa)
		if end != onward {
			return 0, end
		}
	case cfi.AtOffset, cfi.IsOffset:
	}
	if rule.Kind != cfi.AtOffset && rule.Kind != cfi.AtExpression {
		return c.arch.Wrap(value), onward
	}
	if value, ok := c.word(value); ok {
		return value, onward
	}
	return 0, stack.Unreadable
}

// expression runs a DWARF expression with the CFA on its stack.
func (c *cursor) expression(program []byte, regs *arch.Regs, cfa uint64) (value uint64, end stack.End) {
	defer func() {
		// delve's evaluator panics when a program divides by zero or shifts by a negative count.
		if recover() != nil {
			value, end = 0, stack.NoUnwindInfo
		}
	}()
	known := make([]*op.DwarfRegister, arch.NumRegs)
	for reg := range arch.Reg(arch.NumRegs) {
		if v, ok := regs.Get(reg); ok {
			known[reg] = op.DwarfRegisterFromUint64(v)
		}
	}
	all := op.NewDwarfRegisters(0, known, binary.LittleEndian, uint64(c.arch.PC), uint64(c.arch.SP), uint64(c.arch.FP), 0)
	end = stack.MissingRegister
	mem, a := c.mem, c.arch // If read captured the cursor, every walk would have to allocate one.
	read := func(p []byte, addr uint64) (int, error) {
		word, ok := mem.Word(a.Wrap(addr))
		if !ok {
			end = stack.Unreadable
			return 0, errors.New("unreadable")
		}
		return copy(p, binary.LittleEndian.AppendUint64(nil, word)), nil
	}
	pushCFA := binary.LittleEndian.AppendUint64([]byte{byte(op.DW_OP_const8u)}, cfa)
	result, _, err := op.ExecuteStackProgram(*all, append(pushCFA, program...), c.arch.Word, read)
	if err != nil {
		return 0, end
	}
	return uint64(result), onward
}

// throughSignal reads the registers that the kernel saved for a handler.
func (c *cursor) throughSignal(caller *frame) stack.End {
	t := c.site.trampoline
	sp, known := c.regs.Get(c.arch.SP)
	if !known {
		return stack.MissingRegister
	}
	var block []byte
	for i := range t.Layout {
		word, ok := c.word(sp + t.Context + uint64(i*c.arch.Word))
		if !ok {
			return stack.Unreadable
		}
		block = binary.LittleEndian.AppendUint64(block, word)[:(i+1)*c.arch.Word]
	}
	*caller = frame{regs: c.arch.Decode(t.Layout, block), exact: true, crossed: true, foundBy: stack.BySignal}
	return onward
}

// acrossSwitch unwinds a Go function that moves sp. The runtime's account of
// the other stack may be in the middle of a change, so the call test has the
// last word.
func (c *cursor) acrossSwitch(caller *frame) stack.End {
	regs := c.regs
	crossing := Lost
	if c.cross != nil {
		crossing = c.cross(c.identify(c.site).name, &regs, c.mem)
	}
	end := stack.NoUnwindInfo
	switch crossing {
	case Outermost:
		return stack.Complete
	case SameFrame:
		end = c.apply(c.site.row, &regs, caller)
	case CallerFrame:
		*caller = frame{regs: regs}
		end = onward
	case Lost, NotMine:
		if c.isEntry(c.site) {
			return stack.Complete
		}
		if c.byRecord(caller) == onward && c.verdict(caller) == machine.Yes {
			end = onward
		}
	}
	if end != onward {
		return end
	}
	if c.verdict(caller) == machine.No {
		return stack.NoUnwindInfo
	}
	caller.crossed = true
	caller.foundBy = stack.BySwitch
	return onward
}
