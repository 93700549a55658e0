package cfi

import (
	"bytes"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// Call frame instructions (DW_CFA_*). The first three carry an operand in
// their low six bits.
const (
	opAdvance = 0x40
	opOffset  = 0x80
	opRestore = 0xc0

	opNop               = 0x00
	opSetLocation       = 0x01
	opAdvance1          = 0x02
	opAdvance2          = 0x03
	opAdvance4          = 0x04
	opOffsetExtended    = 0x05
	opRestoreExtended   = 0x06
	opUndefined         = 0x07
	opSameValue         = 0x08
	opRegister          = 0x09
	opRememberState     = 0x0a
	opRestoreState      = 0x0b
	opCFA               = 0x0c
	opCFARegister       = 0x0d
	opCFAOffset         = 0x0e
	opCFAExpression     = 0x0f
	opExpression        = 0x10
	opOffsetSigned      = 0x11
	opCFASigned         = 0x12
	opCFAOffsetSigned   = 0x13
	opValueOffset       = 0x14
	opValueOffsetSigned = 0x15
	opValueExpression   = 0x16
	opNegateSignedPC    = 0x2c
	opNegateSigned      = 0x2d
	opArgumentsSize     = 0x2e
	opOffsetNegated     = 0x2f
)

// maxRemembered bounds DW_CFA_remember_state. Compilers nest it once.
const maxRemembered = 64

type rules struct {
	cfa  Rule
	regs [arch.NumRegs]Rule
}

type interpreter struct {
	table *Table
	*fde
	rules
	location   uint64
	initial    rules
	remembered []rules
}

// interpret runs an entry's instructions up to an address, or returns nil if they are damaged.
func (t *Table) interpret(f *fde, addr uint64) *Row {
	in := interpreter{table: t, fde: f, location: f.start}
	if !in.run(f.program, addr) {
		return nil
	}
	in.initial = in.rules
	if !in.run(f.body, addr) || in.cfa.Kind == Unchanged || f.returnReg >= arch.NumRegs {
		return nil
	}
	row := &Row{CFA: detach(in.cfa), Return: detach(in.regs[f.returnReg]), From: stack.ByCFI, Signal: f.signal}
	if row.Return.Kind == Unchanged {
		row.Return = Register(arch.Reg(f.returnReg), 0)
	}
	for reg, rule := range in.regs {
		if rule.Kind != Unchanged && uint64(reg) != f.returnReg {
			row.Saved = append(row.Saved, Saved{arch.Reg(reg), detach(rule)})
		}
	}
	return row
}

// detach copies an expression out of the mapped file, which may go away.
func detach(r Rule) Rule {
	r.Expression = bytes.Clone(r.Expression)
	return r
}

// run executes instructions until the location passes addr.
func (in *interpreter) run(c decode.Cursor, addr uint64) bool {
	for c.More() && in.location <= addr {
		op := c.Byte()
		operand := uint64(op & 0x3f)
		switch op & 0xc0 {
		case opAdvance:
			in.location += operand * in.codeAlign
		case opOffset:
			in.set(operand, Slot(int64(c.ULEB())*in.dataAlign))
		case opRestore:
			in.restore(operand)
		default:
			if !in.control(&c, op) && !in.defineCFA(&c, op) && !in.defineRegister(&c, op) {
				return false
			}
		}
	}
	return !c.Failed
}

// control runs an instruction that changes no rule by itself. Like defineCFA
// and defineRegister, it returns false for one that it cannot run.
func (in *interpreter) control(c *decode.Cursor, op byte) bool {
	switch op {
	case opNop:
	case opNegateSigned, opNegateSignedPC:
		// The walker strips the signature bits of every return address.
	case opArgumentsSize:
		c.ULEB()
	case opSetLocation:
		in.location = in.table.pointer(c, in.encoding)
	case opAdvance1, opAdvance2, opAdvance4:
		in.location += c.Uint(1<<(op-opAdvance1)) * in.codeAlign
	case opRememberState:
		in.remembered = append(in.remembered, in.rules)
		return len(in.remembered) <= maxRemembered
	case opRestoreState:
		last := len(in.remembered) - 1
		if last < 0 {
			return false
		}
		in.rules = in.remembered[last]
		in.remembered = in.remembered[:last]
	default:
		return false
	}
	return true
}

func (in *interpreter) defineCFA(c *decode.Cursor, op byte) bool {
	switch op {
	case opCFA:
		in.cfa = Register(register(c), int64(c.ULEB()))
	case opCFASigned:
		in.cfa = Register(register(c), c.SLEB()*in.dataAlign)
	case opCFARegister:
		in.cfa = Register(register(c), in.cfa.Offset)
	case opCFAOffset:
		in.cfa.Offset = int64(c.ULEB())
	case opCFAOffsetSigned:
		in.cfa.Offset = c.SLEB() * in.dataAlign
	case opCFAExpression:
		// The offset is kept, since a later instruction may name only a register.
		in.cfa.Kind = IsExpression
		in.cfa.Expression = c.Bytes(c.ULEB())
	default:
		return false
	}
	return true
}

func (in *interpreter) defineRegister(c *decode.Cursor, op byte) bool {
	reg := c.ULEB()
	switch op {
	case opOffsetExtended:
		in.set(reg, Slot(int64(c.ULEB())*in.dataAlign))
	case opOffsetSigned:
		in.set(reg, Slot(c.SLEB()*in.dataAlign))
	case opOffsetNegated:
		in.set(reg, Slot(-int64(c.ULEB())*in.dataAlign))
	case opValueOffset:
		in.set(reg, Rule{Kind: IsOffset, Offset: int64(c.ULEB()) * in.dataAlign})
	case opValueOffsetSigned:
		in.set(reg, Rule{Kind: IsOffset, Offset: c.SLEB() * in.dataAlign})
	case opRestoreExtended:
		in.restore(reg)
	case opUndefined:
		in.set(reg, Rule{Kind: Undefined})
	case opSameValue:
		in.set(reg, Rule{Kind: Unchanged})
	case opRegister:
		in.set(reg, Register(register(c), 0))
	case opExpression:
		in.set(reg, Rule{Kind: AtExpression, Expression: c.Bytes(c.ULEB())})
	case opValueExpression:
		in.set(reg, Rule{Kind: IsExpression, Expression: c.Bytes(c.ULEB())})
	default:
		return false
	}
	return true
}

func register(c *decode.Cursor) arch.Reg { return arch.Reg(min(c.ULEB(), uint64(arch.NoReg))) }

// set ignores vector and floating-point registers, which no walk needs.
func (in *interpreter) set(reg uint64, rule Rule) {
	if reg < arch.NumRegs {
		in.regs[reg] = rule
	}
}

func (in *interpreter) restore(reg uint64) {
	if reg < arch.NumRegs {
		in.regs[reg] = in.initial.regs[reg]
	}
}
