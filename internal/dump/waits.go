package dump

import (
	"context"
	"slices"

	"gostack/internal/waits"
	"gostack/internal/waits/kernel"
)

// explainWaits says what each thread waits on, and finds the deadlocks.
func (d *dump) explainWaits(ctx context.Context) {
	if !d.Sample.Thread {
		return
	}
	view := kernel.New(ctx)
	defer view.Close()
	analysis := waits.New(ctx, nil)
	if d.isLive {
		analysis = waits.New(ctx, view)
	}
	for _, r := range d.readings {
		if r.err == nil {
			r.describeWaits(analysis, view)
		}
	}
	proved, likely := analysis.Deadlocks()
	d.update(func() {
		d.deadlocks = proved
		d.likelyDeadlocks = likely
		d.waitsKnown = ctx.Err() == nil
	})
}

func (r *reading) describeWaits(analysis *waits.Analysis, view *kernel.Kernel) {
	threads := r.present()
	p := r.target.WaitingProcess(r.header.PID, r.header.Name)
	err := r.use(func() {
		for _, t := range threads {
			p.Threads = append(p.Threads, r.target.WaitingThread(t.Thread))
		}
	})
	r.collectNotes()
	if err != nil {
		if !hasEnded(err) {
			r.note("its waits could not be read: " + err.Error())
		}
		return
	}
	groups := r.tasks.waiting(p)
	// With --thread, some tasks are missing.
	p.TasksTakeSignals = r.session.Select == nil && slices.ContainsFunc(r.tasks.all, func(g *taskGroup) bool { return g.kind.TakeSignals })
	if r.suspends {
		r.openOnDemand(p, view)
	}
	analysis.Describe(p)

	r.update(func() {
		for i, t := range threads {
			t.wait = p.Threads[i].Wait()
		}
		for g, tasks := range groups {
			g.wait = g.commonWait(tasks, r.threads)
		}
	})
}

// waiting adds the tasks to a process, and returns those of each group. It
// adds none if no runtime knows of any wait, since they could be party to nothing.
func (gs *taskGroups) waiting(p *waits.Process) map[*taskGroup][]*waits.Task {
	threadWaits := slices.ContainsFunc(p.Threads, func(t *waits.Thread) bool { return t.Idle || t.Runtime != nil })
	if !threadWaits && !slices.ContainsFunc(gs.all, (*taskGroup).waits) {
		return nil
	}
	byGroup := map[*taskGroup][]*waits.Task{}
	for _, g := range gs.all {
		if g.idle {
			continue
		}
		first := len(p.Tasks)
		for _, m := range g.members {
			task := &waits.Task{TID: m.tid, Runtime: m.wait}
			if g.kind.Native() {
				task.Goroutine = m.id
			} else {
				task.ID = m.id
			}
			p.Tasks = append(p.Tasks, task)
		}
		byGroup[g] = p.Tasks[first:]
	}
	return byGroup
}

func (g *taskGroup) waits() bool {
	return g.inKernel || slices.ContainsFunc(g.members, func(m member) bool { return m.wait != nil })
}

// openOnDemand makes all that the analysis may ask of a suspended process open it for the moment.
func (r *reading) openOnDemand(p *waits.Process, view *kernel.Kernel) {
	p.Image = view.Image(p.PID, p.Image.Arch())

	type variable struct {
		name   string
		offset uint64
	}
	known := map[uint64]variable{}
	symbol := p.Symbol
	p.Symbol = func(addr uint64) (string, uint64) {
		v, asked := known[addr]
		if !asked {
			_ = r.use(func() { v.name, v.offset = symbol(addr) }) // The wait then shows a bare address.
			known[addr] = v
		}
		return v.name, v.offset
	}

	for _, t := range p.Threads {
		t.Runtime = r.lookingOnDemand(t.Runtime)
	}
	for _, task := range p.Tasks {
		task.Runtime = r.lookingOnDemand(task.Runtime)
	}
}

// lookingOnDemand returns a wait, which may be nil, whose second look opens the process.
func (r *reading) lookingOnDemand(w *waits.RuntimeWait) *waits.RuntimeWait {
	if w == nil || w.Unmoved == nil {
		return w
	}
	wrapped := *w
	wrapped.Unmoved = func() (unmoved bool) {
		_ = r.use(func() { unmoved = w.Unmoved() }) // What cannot be seen is not confirmed.
		return unmoved
	}
	return &wrapped
}
