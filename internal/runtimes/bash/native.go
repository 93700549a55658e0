package bash

import (
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/machine"
	"gostack/internal/module"
	"gostack/walk"
)

// A role is the part that a native frame plays in running a script.
type role int

const (
	foreign role = iota
	// helper is any function of bash that has no other role.
	helper
	entry
	executor
	parser
	// evaluator runs a string: a sourced file, a trap, a substitution, or that of eval or -c.
	evaluator
	waiter
	substituter
	// invoker calls a shell function or sources a file.
	invoker
)

// A site is a native frame's role, and what it is in the middle of.
type site struct {
	role role
	// unwinds, redirects and expandsList say which function it has called.
	unwinds, redirects, expandsList bool
}

// code tells the roles of bash's native frames.
type code struct {
	space   *module.Space
	program *module.Module
	reader  machine.Reader
	// roles is keyed by the start of a function, and sites by a return address.
	roles map[uint64]role
	sites map[uint64]site
	// These are functions that a frame is known by calling.
	push, unwind, redirect, expandList uint64
}

func newCode(space *module.Space, a *arch.Arch, program *module.Module) *code {
	// A function that bash lacks has the address 0, which no frame is at.
	find := func(name string) uint64 {
		addr, _ := program.Address(name)
		return a.CodeAddress(addr)
	}
	roles := map[uint64]role{
		find("main"):                     entry,
		find("execute_command_internal"): executor,
		find("parse_command"):            parser,
		find("parse_and_execute"):        evaluator,
		find("wait_for"):                 waiter,
		find("command_substitute"):       substituter,
	}
	return &code{
		space: space, program: program, reader: machine.Reader{Arch: a, Program: space},
		roles: roles, sites: map[uint64]site{},
		push:       find("array_rshift"),
		unwind:     find("run_unwind_frame"),
		redirect:   find("do_redirections"),
		expandList: find("expand_words_no_vars"),
	}
}

func (c *code) siteOf(step *walk.Step) site {
	if step.PC < c.program.Start || step.PC >= c.program.End {
		return site{role: foreign}
	}
	if step.Exact {
		return site{role: c.roleAt(step.PC)}
	}
	found, known := c.sites[step.PC]
	if !known {
		found = site{
			role:        c.roleAt(step.PC - 1),
			unwinds:     c.follows(step.PC, c.unwind),
			redirects:   c.follows(step.PC, c.redirect),
			expandsList: c.follows(step.PC, c.expandList),
		}
		c.sites[step.PC] = found
	}
	return found
}

// roleAt returns the role of the function at an address. The invokers are
// static, and so have no name in a stripped bash. They are known by their code,
// which pushes onto FUNCNAME.
func (c *code) roleAt(addr uint64) role {
	_, start, end := c.space.Function(addr)
	if end == 0 {
		return helper
	}
	start = c.reader.Arch.CodeAddress(start)
	found, known := c.roles[start]
	if known {
		return found
	}
	found = helper
	if c.pushes(start, end) {
		found = invoker
	}
	c.roles[start] = found
	return found
}

// pushes reports whether a function has a direct call of array_rshift.
func (c *code) pushes(start, end uint64) bool {
	const x86Call, x86CallSize = 0xe8, 5
	// The invokers are a quarter of this at most.
	const largest = 16 << 10
	if end-start > largest {
		return false
	}
	onX86 := c.reader.Arch.LR == arch.NoReg
	for addr := start; addr < end; addr++ {
		// On ARM, an odd address stands for Thumb code.
		ret := addr + 4
		if onX86 {
			ret = addr + x86CallSize
			if !slices.Equal(c.space.Text(addr, 1), []byte{x86Call}) {
				continue
			}
		}
		if c.follows(ret, c.push) {
			return true
		}
	}
	return false
}

// follows reports whether a return address follows a call of a function.
func (c *code) follows(ret, function uint64) bool {
	return slices.ContainsFunc(c.reader.CallsBefore(ret), func(call machine.Call) bool {
		return call.Known && c.reader.Arch.CodeAddress(call.Target) == function
	})
}

// An outline is what a native stack shows of the script.
type outline struct {
	// inShell is set if some frame is bash's.
	inShell bool
	// main is the stack address of bash's main, or 0 if the walk did not get there.
	main uint64
	// calls has the stack address of each invoker whose call has begun, innermost first.
	calls []uint64

	// changing is set if an invoker is on its way into or out of a call, so that
	// the arrays may or may not have that call. If unwinding is set too, LINENO
	// may still be the callee's.
	changing, unwinding bool
	// executing is set if the innermost call runs a command, and is not parsing one.
	executing bool
	// inString is set if that command came from a string.
	inString bool
	// waiting is set if the command waits for the job that it has started.
	waiting bool
	// redirecting and expandingList are set in those parts of a command.
	redirecting, expandingList bool
}

func (c *code) outline(steps []walk.Step) outline {
	var o outline
	// begun is set once the walk has come to the frame that runs or parses the innermost command.
	begun := false
	for i := range steps {
		step := &steps[i]
		at := c.siteOf(step)
		o.inShell = o.inShell || at.role != foreign
		if step.Guessed {
			break
		}
		if !begun {
			o.describeCommand(at)
			begun = at.role == executor || at.role == parser
		}
		switch {
		case at.role == entry:
			o.main = step.SP
		case at.role == invoker && begun:
			o.calls = append(o.calls, step.SP)
		case at.role == evaluator && len(o.calls) == 0:
			o.inString = true
		}
	}
	return o
}

// describeCommand adds a frame that works for the innermost command.
func (o *outline) describeCommand(at site) {
	o.redirecting = o.redirecting || at.redirects
	o.expandingList = o.expandingList || at.expandsList
	switch at.role {
	case executor:
		o.executing = true
	case waiter:
		o.waiting = true
	case substituter:
		o.waiting = false
	case invoker:
		o.changing = true
		o.unwinding = at.unwinds
	default:
	}
}
