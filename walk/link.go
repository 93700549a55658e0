package walk

import (
	"slices"

	"gostack/internal/cfi"
	"gostack/stack"
)

// guessLinkRegister finds the caller of a function that keeps its return
// address in a register which reading in place does not give: any leaf on ARM,
// and Go's vfork on x86. It lists the calls that fit the stack, and gives up
// unless exactly one is left.
func (c *cursor) guessLinkRegister(row *cfi.Row, caller *frame) stack.End {
	if !c.exact || c.onTrial {
		return stack.MissingRegister
	}
	trial := c.newTrial()
	found := c.linksFromStack(trial, row)
	if len(found) == 0 {
		found = c.linksFromCode(trial, row)
	}
	if len(found) != 1 || trial.exhausted() {
		return stack.MissingRegister
	}
	*caller = found[0].caller
	caller.foundBy = stack.ByGuess
	return onward
}

// linksFromStack uses the caller's own return address, which is on the stack.
// The call before that address names the caller, and one of the caller's calls
// to this function must then lead back to it.
func (c *cursor) linksFromStack(trial *trial, row *cfi.Row) []candidate {
	const words = 1024
	var found []candidate
	var tried []uint64
	for i := range uint64(words) {
		outer, ok := c.word(c.floor + i*uint64(c.arch.Word))
		if !ok || trial.exhausted() {
			break
		}
		outer &= c.options.AddressMask
		if !c.code.Executable(c.arch.CodeAddress(outer)) || slices.Contains(tried, outer) || anyLeadsTo(found, outer) {
			continue
		}
		tried = append(tried, outer)
		// Nothing tells one function's calls apart, so the first stands for all of them.
		for _, ret := range c.callsUnder(outer) {
			if link, fits := c.tryLink(trial, row, ret); fits && link.pcs[1] == outer {
				found = append(found, link)
				break
			}
		}
	}
	return found
}

// callsUnder returns the return addresses of the calls to this function that
// are made by the function which returns to outer.
func (c *cursor) callsUnder(outer uint64) []uint64 {
	sites, asked := c.site.callsUnder[outer]
	if asked {
		return sites
	}
	for _, call := range c.reader.CallsBefore(outer) {
		if call.Known {
			sites = append(sites, c.reader.CallSites(call.Target, c.identify(c.site).Place)...)
		}
	}
	if c.site.callsUnder == nil {
		c.site.callsUnder = map[uint64][]uint64{}
	}
	c.site.callsUnder[outer] = sites
	return sites
}

// linksFromCode is for a caller that was itself called through a pointer, as a
// thread's function is. It searches all code for calls to this function.
func (c *cursor) linksFromCode(trial *trial, row *cfi.Row) []candidate {
	if !c.site.searched {
		c.site.callSites = c.reader.AllCallSites(c.code.Spans(), c.identify(c.site).Place)
		c.site.searched = true
	}
	var found []candidate
	for _, ret := range c.site.callSites {
		if link, fits := c.tryLink(trial, row, ret); fits {
			found = append(found, link)
		}
		if len(found) > 1 || trial.exhausted() {
			break
		}
	}
	return found
}

// tryLink supposes that the link register held ret. That fits if the caller
// then has a caller of its own, and the rest of the stack does not refute them.
func (c *cursor) tryLink(trial *trial, row *cfi.Row, ret uint64) (link candidate, fits bool) {
	regs := c.regs
	regs.Set(row.Return.Reg, ret)
	if c.apply(row, &regs, &link.caller) != onward {
		return link, false
	}
	link.chain = trial.follow(&link.caller)
	return link, link.standing != refuted && len(link.pcs) > 1
}
