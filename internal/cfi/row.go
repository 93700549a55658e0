// Package cfi reads DWARF call frame information, from .eh_frame and
// .debug_frame, one function at a time. Its Row is also what Go's table,
// ARM's table and the reading of machine code reduce to.
//
// delve's pkg/dwarf/frame is not used: it parses a whole section up front,
// panics on damage, and mishandles DW_CFA_restore.
package cfi

import (
	"gostack/internal/arch"
	"gostack/stack"
)

// A Row says how to get the caller's registers at one code address.
type Row struct {
	// CFA gives the canonical frame address: the caller's sp, unless Saved
	// has a rule for that. Its kind is InRegister or IsExpression.
	CFA Rule
	// Return gives the return address. Undefined marks the outermost frame.
	Return Rule
	// Saved has the other registers that the function has moved or lost.
	Saved []Saved

	From stack.Method
	// Signal is set for the frame that the kernel pushes to call a handler.
	Signal bool
	// Injected is set for a function that Go's runtime makes a goroutine
	// call from a signal: the return address is an interrupted instruction.
	Injected bool
	// Switches is set for a Go function that moves sp to another stack, so
	// that the row holds only for the sp that the function was called on.
	Switches bool
}

// Saved is the rule for one register.
type Saved struct {
	Reg  arch.Reg
	Rule Rule
}

// A Rule says where a value is.
type Rule struct {
	Kind       Kind
	Reg        arch.Reg
	Offset     int64
	Expression []byte
}

// Kind is the form of a rule.
type Kind uint8

// The kinds of rule.
const (
	Unchanged    Kind = iota // the register still has the caller's value
	Undefined                // the value is lost
	AtOffset                 // in memory at CFA+Offset
	IsOffset                 // CFA+Offset itself
	InRegister               // Reg+Offset
	AtExpression             // in memory where Expression says
	IsExpression             // the value of Expression
)

// Register returns the rule for a register's value plus an offset.
func Register(reg arch.Reg, offset int64) Rule {
	return Rule{Kind: InRegister, Reg: reg, Offset: offset}
}

// Slot returns the rule for a value stored at an offset from the CFA.
func Slot(offset int64) Rule { return Rule{Kind: AtOffset, Offset: offset} }
