package hotspot

import (
	"context"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/javathread"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/target/trace"
)

// openThreads returns nil for a VM whose objects cannot be read. Its frames still can be.
func (p *plug) openThreads(tables *vmstructs.Tables) *javathread.Reader {
	threads, err := javathread.New(p.process, p.library, tables, p.thaw)
	if err != nil {
		p.process.Note("the names and the waits of its Java threads are not shown: " + unknownLayout(err).Error())
		return nil
	}
	threads.Begin(p.round)
	return threads
}

// threads returns nil until the VM has started, and if its objects cannot be read.
func (p *plug) threads() *javathread.Reader {
	if v := p.vm.Load(); v != nil {
		return v.threads
	}
	return nil
}

func javaFrame(f frame) javathread.Frame {
	m := f.method
	call := trace.Call{Language: Language, Function: m.function, File: m.file, Line: m.line(f.bci), Inlined: f.inlined}
	return javathread.Frame{Class: m.class, Method: m.name, Klass: m.klass, Call: call}
}

// describe returns what Java knows of the thread.
func (r *reading) describe(walked *trace.Trace) runtimes.Thread {
	if r.java == nil {
		return runtimes.Thread{}
	}
	found := r.frames
	return r.vm.threads.Finish(r.java, walked, func() []javathread.Frame {
		frames := make([]javathread.Frame, len(found))
		for i, f := range found {
			frames[i] = javaFrame(f)
		}
		return frames
	})
}

// NameSampled implements runtimes.Runtime.
func (p *plug) NameSampled(tid int) string {
	if p.threads() == nil || p.process.Image().Kernel == nil {
		return ""
	}
	return p.threads().RecentName(tid, func() uint64 {
		c := p.census.Load()
		id := c.innerIDs.Of(p.process, tid)
		if !p.stands(c, id) && !p.countedFor.Equal(p.batches.begun) {
			p.countedFor = p.batches.begun
			c = p.recount()
		}
		if !p.stands(c, id) {
			return 0
		}
		return c.byID[id]
	})
}

// WaitOf implements runtimes.Runtime.
func (p *plug) WaitOf(tid int) runtimes.ThreadWait {
	if p.threads() == nil {
		return runtimes.ThreadWait{}
	}
	return p.threads().WaitOf(tid)
}

// HasTasks implements runtimes.Runtime.
func (p *plug) HasTasks() bool { return p.threads() != nil && p.threads().HasTasks() }

// Tasks implements runtimes.Runtime.
func (p *plug) Tasks(ctx context.Context, each func(runtimes.Task)) error {
	return p.threads().Tasks(ctx, each)
}
