package convert

import (
	"cmp"

	"gostack/internal/arch"
	"gostack/internal/format/perfevent"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/source/sampled"
	"gostack/internal/target"
	"gostack/stack"
)

// A process is one that the records have shown, from its fork to the exit of its last thread.
type process struct {
	pid, parent int
	threads     map[int]*thread
	image
	// next is the image that an execve is loading. Samples until then have the
	// registers of the old program, and so belong to it.
	next *image
}

// An image is one program of a process.
type image struct {
	name   string
	layout sampled.Layout
	// announced is set once the recorder has been told of it.
	announced bool

	// memory and target are nil until the first sample.
	memory     *sampled.Process
	target     *target.Target
	closeStore func()
	// remapped is set while the target has older mappings than layout.
	remapped bool
	// round is the converter's round in which the target was last used.
	round int
	held  target.Held
}

type thread struct {
	id   recorder.ThreadID
	name string
	// runtimeName is the last that a runtime had for it, or "".
	runtimeName string
	// The rest is used in wall mode.
	activity
}

// shownName prefers a runtime's name, since the kernel cuts its own at 15 bytes.
func (t *thread) shownName() string { return cmp.Or(t.runtimeName, t.name) }

// A Listing is a process as /proc shows it.
type Listing struct {
	PID, Parent int
	Name        string
	Mappings    source.Mappings
	Threads     []ListedThread
}

// A ListedThread is a thread of a Listing.
type ListedThread struct {
	TID     int
	Name    string
	Running bool
}

// Describe adds a process that was there before the records, or corrects one
// whose records were lost.
func (c *Converter) Describe(listing *Listing) {
	p := c.processes[listing.PID]
	if p == nil {
		p = c.begin(listing.PID)
		p.parent = listing.Parent
	}
	if p.next != nil || p.name != listing.Name {
		p.release()
		p.image = image{name: listing.Name}
		p.next = nil
	}
	p.layout = sampled.Layout{Mappings: listing.Mappings}
	p.remapped = true
	listed := map[int]bool{}
	for _, one := range listing.Threads {
		listed[one.TID] = true
		t := p.thread(one.TID)
		t.name = one.Name
		t.become(blocked, c.now)
		if one.Running {
			t.become(queued, c.now)
		}
	}
	for tid := range p.threads {
		if !listed[tid] {
			c.endThread(p, tid)
		}
	}
}

// Has reports whether a process is followed, and has not exited.
func (c *Converter) Has(pid int) bool { return c.processes[pid] != nil }

// Empty reports whether no process is left.
func (c *Converter) Empty() bool { return len(c.processes) == 0 }

// Parent returns the process that forked another, or 0.
func (c *Converter) Parent(pid int) int {
	if p := c.processes[pid]; p != nil {
		return p.parent
	}
	return 0
}

// Name returns the name that a process's program began with, or "".
func (c *Converter) Name(pid int) string {
	if p := c.processes[pid]; p != nil {
		return p.name
	}
	return ""
}

// PIDs lists the processes that Has reports.
func (c *Converter) PIDs() []int {
	pids := make([]int, 0, len(c.processes))
	for pid := range c.processes {
		pids = append(pids, pid)
	}
	return pids
}

// Drop ends a process whose exit no record has shown.
func (c *Converter) Drop(pid int) {
	p := c.processes[pid]
	if p == nil {
		return
	}
	p.release()
	delete(c.processes, pid)
	c.Emit(recorder.Exit{ThreadID: recorder.ThreadID{PID: pid}})
}

// Announce makes sure that the recorder knows a process, before an event of the
// caller's own about it. It returns false if the process is not followed.
func (c *Converter) Announce(pid int) bool {
	p := c.processes[pid]
	if p != nil {
		c.announce(p)
	}
	return p != nil
}

func (c *Converter) begin(pid int) *process {
	c.Drop(pid)
	p := &process{pid: pid, threads: map[int]*thread{}}
	c.processes[pid] = p
	return p
}

// process returns the process that a record is about, or nil if it is not followed.
func (c *Converter) process(r *perfevent.Record) *process {
	if p := c.processes[r.PID]; p != nil || !c.Follow || r.PID < 0 {
		return p
	}
	return c.begin(r.PID)
}

func (p *process) thread(tid int) *thread {
	if p.threads[tid] == nil {
		p.threads[tid] = &thread{id: recorder.ThreadID{PID: p.pid, TID: tid}, name: p.name}
	}
	return p.threads[tid]
}

func (c *Converter) forked(r *perfevent.Record) {
	parent := c.processes[r.ParentPID]
	p := c.processes[r.PID]
	isProcess := r.PID == r.TID && r.PID != r.ParentPID
	switch {
	case !isProcess || r.Listed:
		p = c.process(r)
	case p != nil && p.parent == r.ParentPID:
		// It was listed as it began, or two events have reported it.
	case c.Follow || c.Tree && parent != nil:
		p = c.begin(r.PID)
		if parent != nil {
			p.layout = parent.layout
			p.name = parent.name
		}
	}
	if p == nil {
		return
	}
	if isProcess {
		p.parent = r.ParentPID
	}
	t := p.thread(r.TID)
	t.become(queued, c.now)
	if parent != nil && parent.threads[r.ParentTID] != nil && !r.Listed {
		t.name = parent.threads[r.ParentTID].name
	}
}

func (c *Converter) named(r *perfevent.Record) {
	p := c.process(r)
	switch {
	case p == nil:
	case r.Exec:
		p.next = &image{name: r.Name}
		// The thread that called execve is the only one left, and has the process's id.
		for tid := range p.threads {
			if tid != r.PID {
				delete(p.threads, tid)
			}
		}
		p.thread(r.PID).become(onCPU, c.now)
	default:
		p.thread(r.TID).name = r.Name
		if r.TID == r.PID && !p.announced {
			p.name = r.Name
		}
	}
}

func (c *Converter) mapped(r *perfevent.Record) {
	if r.Kernel {
		return
	}
	p := c.process(r)
	switch {
	case p == nil:
	case p.next == nil:
		p.layout = p.layout.With(&r.Mapping)
		p.remapped = true
	default:
		p.next.layout = p.next.layout.With(&r.Mapping)
		// The kernel maps this last.
		if r.Mapping.Path == "[vdso]" {
			p.finishExec()
		}
	}
}

func (p *process) finishExec() {
	p.release()
	p.image = *p.next
	p.next = nil
	t := p.thread(p.pid)
	t.name = p.name
	t.forgetStacks()
}

func (c *Converter) exited(r *perfevent.Record) {
	if p := c.processes[r.PID]; p != nil {
		c.endThread(p, r.TID)
	}
}

func (c *Converter) endThread(p *process, tid int) {
	delete(p.threads, tid)
	if len(p.threads) == 0 {
		c.Drop(p.pid)
		if c.Ended != nil {
			c.Ended(p.pid)
		}
		return
	}
	c.Emit(recorder.Exit{ThreadID: recorder.ThreadID{PID: p.pid, TID: tid}})
}

func (c *Converter) archOf(p *process) *arch.Arch {
	switch {
	case p.memory != nil:
		return p.memory.Arch()
	case p.layout.Wide():
		return c.Machine
	}
	return perfevent.Narrow(c.Machine)
}

// announce tells the recorder of an image. That waits for its first sample,
// when its mappings show its architecture.
func (c *Converter) announce(p *process) {
	if p.announced {
		return
	}
	p.announced = true
	program := stack.Program{PID: p.pid, Name: p.name, Arch: c.archOf(p).Name}
	if c.Tree {
		program.Parent = p.parent
		program.Args = c.Host.Args(p.pid)
	}
	c.Emit(recorder.Exec{Program: program})
}

// attach returns the process's target, with the mappings of now.
func (c *Converter) attach(p *process, a *arch.Arch) *target.Target {
	if p.target == nil {
		var store sampled.Store
		store, p.closeStore = c.Host.Store(p.pid, p.layout)
		p.memory = sampled.New(a, p.layout, store)
		p.target, _ = c.session.Attach(p.memory.Image()) // It fails only where mappings cannot be read.
		p.held = target.Held{}
	} else if p.remapped {
		p.memory.Layout = p.layout
		p.target.Remap()
	}
	p.remapped = false
	if p.round != c.round {
		p.round = c.round
		p.target.BeginSamples()
	}
	return p.target
}

func (i *image) release() {
	if i.target == nil {
		return
	}
	i.target.Release()
	i.closeStore()
	i.target = nil
}
