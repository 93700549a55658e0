package walk

import (
	"gostack/internal/machine"
	"gostack/stack"
)

// guessLinkRegister finds the caller of an ARM function that keeps its return
// address in a register which reading in place does not give.
func (c *cursor) guessLinkRegister(caller *frame) bool {
	found := c.byCallersCaller(caller) || c.byOnlyCaller(caller)
	caller.foundBy = stack.ByGuess
	return found
}

// byCallersCaller uses the caller's own return address, which is on the stack.
// The call before that names the caller, and one of the caller's calls to this
// function must then lead back to that address.
func (c *cursor) byCallersCaller(caller *frame) bool {
	const words = 512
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
				if next, fits := c.tryLink(ret, caller); fits && next == outer {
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
func (c *cursor) byOnlyCaller(caller *frame) bool {
	if c.site.callSites == nil {
		sites := c.reader.AllCallSites(c.code.Spans(), c.identify(c.site).Place)
		c.site.callSites = &sites
	}
	fitting := 0
	for _, ret := range *c.site.callSites {
		var candidate frame
		if _, fits := c.tryLink(ret, &candidate); fits {
			*caller, fitting = candidate, fitting+1
		}
	}
	return fitting == 1
}

// tryLink supposes that the link register held ret. That fits if the caller's
// frame then has a return address that passes the call test.
func (c *cursor) tryLink(ret uint64, caller *frame) (next uint64, fits bool) {
	regs := c.regs
	regs.Set(c.site.row.Return.Reg, ret)
	if c.apply(c.site.row, &regs, caller) != onward {
		return 0, false
	}
	trial := *c
	trial.enter(caller)
	var outer frame
	fits = trial.findCaller(&outer) == onward && outer.foundBy != stack.ByGuess && trial.verdict(&outer) != machine.No
	return outer.regs.Value(c.arch.PC), fits
}
