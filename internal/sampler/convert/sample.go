package convert

import (
	"cmp"
	"math/rand/v2"

	"gostack/internal/format/perfevent"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// maxWeight is the most that a saved profile lets one sample stand for.
const maxWeight = 1 << 28

// inKernel is the user stack of a thread that has none.
var inKernel = &trace.Trace{End: stack.Complete}

func (c *Converter) sample(r *perfevent.Record) {
	p := c.process(r)
	if p == nil || r.TID < 0 {
		return
	}
	if p.next != nil && !r.Kernel {
		p.finishExec()
	}
	t := p.threads[r.TID]
	if t == nil && !c.Follow {
		return // It has exited, and this is from its last moments in the kernel.
	}
	t = p.thread(r.TID)
	if !c.chosen(t) || !c.counts(r) {
		return
	}
	walked := c.walk(p, r)
	if !c.keeps(p, walked) {
		return
	}
	if p.target != nil {
		t.runtimeName = cmp.Or(p.target.NameSampled(r.TID), t.runtimeName)
	}
	sample := &recorder.Sample{
		Sample: stack.Sample{State: string(source.Running)},
		Of:     t.id, Name: t.shownName(), Trace: walked, Kernel: c.kernelFrames(r),
	}
	c.announce(p)
	if c.Mode == stack.Wall {
		c.ran(t, sample, r.Period)
		return
	}
	if c.Mode == stack.Events {
		sample.Weight = int64(min(max(r.Period, 1), maxWeight))
	}
	c.Emit(sample)
	c.open = true
}

func (c *Converter) chosen(t *thread) bool {
	return c.session.Select == nil || c.session.Select(t.id.TID, t.name)
}

// counts draws whether a sample of a fast clock is one of the profile's.
func (c *Converter) counts(r *perfevent.Record) bool {
	period := uint64(c.Period)
	return c.Mode != stack.CPU || r.Period == 0 || r.Period >= period || rand.N(period) < r.Period
}

// walk finds a sample's user stack in the best way that the sample allows.
func (c *Converter) walk(p *process, r *perfevent.Record) *trace.Trace {
	c.chain = r.Chain.AppendUser(c.chain[:0])
	// Registers may have been recorded for their own sake, with no stack to walk.
	if r.User.Present() && (r.CopyAsked || len(c.chain) == 0) {
		return c.walkCopy(p, r)
	}
	end := stack.Complete
	if r.ChainFull {
		end = stack.Depth
	}
	if len(c.chain) == 0 && r.Kernel {
		return c.withoutUserStack(p)
	}
	if len(c.chain) == 0 {
		c.chain = append(c.chain, r.IP)
		end = stack.Depth
	}
	return c.attach(p, c.archOf(p)).ShareChain(c.chain, end)
}

func (c *Converter) withoutUserStack(p *process) *trace.Trace {
	if len(p.layout.Mappings) == 0 {
		return inKernel
	}
	return trace.NotCaptured
}

func (c *Converter) walkCopy(p *process, r *perfevent.Record) *trace.Trace {
	a := c.Machine
	if r.User.Narrow {
		a = perfevent.Narrow(a)
	}
	regs := r.User.Decode(a)
	// Within execve, the registers may be of one program and the stack of the other.
	stale := r.Kernel && p.layout.Mappings.Find(regs.Value(a.PC)) == nil
	if stale || p.next != nil || p.memory != nil && p.memory.Arch() != a {
		return trace.NotCaptured
	}
	copied := c.copied[a.Word]
	copied.Lend(regs.Value(a.SP), r.Copy)
	walked := c.attach(p, a).WalkSample(&regs, copied, c.chain)
	c.copies++
	// The rest may be further up, or on another stack, as under a signal handler.
	if walked.End == stack.Unreadable || r.Full && copied.Missed() && trace.BrokeOff(walked.End) {
		c.losses.Cut++
		c.cuts++
	}
	return walked
}

// keeps reports whether a sample belongs in the profile, though it may lack a runtime's part.
func (c *Converter) keeps(p *process, walked *trace.Trace) bool {
	if c.Held == nil {
		return true
	}
	name := p.held.In(p.target, walked.Modules)
	return name == "" || c.Held(p.pid, name)
}

func (c *Converter) kernelFrames(r *perfevent.Record) []stack.Frame {
	if c.KernelName == nil || !r.Kernel {
		return nil
	}
	c.chain = r.Chain.AppendKernel(c.chain[:0])
	if len(c.chain) == 0 {
		c.chain = append(c.chain, r.IP)
	}
	if depth := c.session.KernelDepth; depth > 0 {
		c.chain = c.chain[:min(len(c.chain), depth)]
	}
	frames := make([]stack.Frame, len(c.chain))
	for i, addr := range c.chain {
		if i > 0 {
			addr-- // A return address may lie past the end of the function that made the call.
		}
		frames[i] = stack.Frame{Function: c.KernelName(addr), FoundBy: stack.ByKernel}
	}
	return frames
}
