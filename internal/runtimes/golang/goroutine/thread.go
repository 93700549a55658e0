package goroutine

import (
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// Follow adds to a held thread's copy what a walk needs to leave the stack
// that the thread is on: its runtime.m, its goroutine, and their other stacks.
func (r *Runtime) Follow(c *source.Copy, m, sp uint64) {
	c.Fetch(m, 0, r.m.size)
	data := c.Bytes(m, r.m.size)
	curg := r.at(data, r.m.curg)
	g0 := r.at(data, r.m.g0)
	if curg == 0 {
		return
	}
	c.Fetch(curg, 0, r.g.size)
	g := r.parse(curg, c.Bytes(curg, r.g.size))
	if g.bounds.Holds(sp) {
		c.FetchUpTo(sp, g.bounds.End)
	} else if g.bounds.End > g.bounds.Start {
		size := min(g.bounds.End-g.bounds.Start, max(c.Size(), source.MostAhead))
		c.Fetch(g.bounds.End-size, 0, size)
	}
	// A goroutine is locked while C has called back into it.
	if g.LockedM != 0 {
		c.Fetch(g0, 0, r.g.size)
		c.Fetch(r.at(c.Bytes(g0, r.g.size), r.g.sp), 0, c.Size())
	}
}

// Current returns the goroutine that a followed thread was running. It is
// Dead if there was none, or if m now belongs to another thread.
func (r *Runtime) Current(c *source.Copy, m uint64, innerID int) G {
	data := c.Bytes(m, r.m.size)
	if decode.Uint(data, r.m.procID, 8) != uint64(innerID) {
		return G{}
	}
	curg := r.at(data, r.m.curg)
	g := r.parse(curg, c.Bytes(curg, r.g.size))
	g.Labels = r.readLabels(g.labelsAt)
	return g
}

// InC reports whether a goroutine that is in a system call is really in C.
func (r *Runtime) InC(g *G) bool {
	fn, ok := r.Table.Find(g.pc - r.Bias)
	return ok && fn.Name() == "runtime.cgocall"
}
