package walk

import (
	"gostack/internal/format/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// guessLinkRegister finds the caller of a function that keeps its return
// address in a register which reading in place does not give: any leaf on ARM,
// and Go's vfork on x86.
func (c *cursor) guessLinkRegister(row *cfi.Row, caller *frame) stack.End {
	if !c.exact || !c.byCallersCaller(row, caller) && !c.byOnlyCaller(row, caller) {
		return stack.MissingRegister
	}
	caller.foundBy = stack.ByGuess
	return onward
}

// byCallersCaller uses the caller's own return address, which is on the stack.
// The call before that names the caller, and one of the caller's calls to this
// function must then lead back to that address.
func (c *cursor) byCallersCaller(row *cfi.Row, caller *frame) bool {
	const words = 1024
	for i := range uint64(words) {
		outer, ok := c.word(c.floor + i*uint64(c.arch.Word))
		if !ok {
			break
		}
		if outer &= c.options.AddressMask; !c.code.Executable(c.arch.CodeAddress(outer)) {
			continue
		}
		for _, call := range c.reader.CallsBefore(outer) {
			if !call.Known {
				continue
			}
			for _, ret := range c.reader.CallSites(call.Target, c.identify(c.site).Place) {
				if next, fits := c.tryLink(row, ret, caller); fits && next == outer {
					return true
				}
			}
		}
	}
	return false
}

// byOnlyCaller is for a caller that was itself called through a pointer, as a
// thread's function is. It searches all code for calls to this function, and
// accepts one only if no other fits the stack.
func (c *cursor) byOnlyCaller(row *cfi.Row, caller *frame) bool {
	if c.site.callSites == nil {
		sites := c.reader.AllCallSites(c.code.Spans(), c.identify(c.site).Place)
		c.site.callSites = &sites
	}
	fitting := 0
	for _, ret := range *c.site.callSites {
		var candidate frame
		if _, fits := c.tryLink(row, ret, &candidate); fits {
			*caller, fitting = candidate, fitting+1
		}
	}
	return fitting == 1
}

// tryLink supposes that the link register held ret. That fits if the caller's
// frame then has a return address that passes the call test.
func (c *cursor) tryLink(row *cfi.Row, ret uint64, caller *frame) (next uint64, fits bool) {
	regs := c.regs
	regs.Set(row.Return.Reg, ret)
	if c.apply(row, &regs, caller) != onward {
		return 0, false
	}
	trial := *c
	trial.enter(caller)
	var outer frame
	fits = trial.findCaller(&outer) == onward && outer.foundBy != stack.ByGuess && trial.verdict(&outer) != machine.No
	return outer.regs.Value(c.arch.PC), fits
}
