package golang

import (
	"context"
	"slices"

	"gostack/internal/format/elffile"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// watched is a goroutine that has run during --watch.
type watched struct {
	progress stack.Progress
	// mark is where it stood at the last look.
	mark goroutine.Mark
}

// Progress implements runtimes.Watcher.
func (l *listing) Progress(id uint64) stack.Progress {
	if w, ran := l.progress[id]; ran {
		return w.progress
	}
	return stack.HasNotRun
}

// Look implements runtimes.Watcher.
func (l *listing) Look(ctx context.Context) {
	if l.progress == nil {
		l.progress = map[uint64]watched{}
	}
	fault := elffile.Guard(func() {
		for batch := range slices.Chunk(l.all, goroutine.BatchSize) {
			if ctx.Err() == nil {
				l.walkAgain(ctx, l.thoseThatRan(batch))
			}
		}
	})
	if fault != nil {
		l.plug.process.Note("some of its goroutines could not be watched: " + fault.Error())
	}
}

// thoseThatRan returns, by id, the goroutines that have run since the last
// look and are not yet known to move.
func (l *listing) thoseThatRan(batch []listed) map[uint64]*listed {
	marks := make([]goroutine.Mark, len(batch))
	for i := range batch {
		marks[i] = batch[i].mark
		if w, ran := l.progress[marks[i].ID]; ran && w.progress != stack.Exited {
			marks[i] = w.mark
		}
	}
	ran := map[uint64]*listed{}
	for i, now := range l.plug.view.Load().Marks(marks) {
		id := batch[i].mark.ID
		switch {
		case now == goroutine.Mark{}:
			l.progress[id] = watched{progress: stack.Exited}
		case now == marks[i] && !now.Running(), l.Progress(id) == stack.Moving:
		default:
			l.progress[id] = watched{progress: stack.SameStack, mark: now}
			ran[id] = &batch[i]
		}
	}
	return ran
}

// walkAgain finds out which of some goroutines have left their stacks.
func (l *listing) walkAgain(ctx context.Context, ran map[uint64]*listed) {
	p := l.plug
	round := p.round
	defer func() { p.round = round }()
	// Like a profile, this wants only stacks.
	p.round = runtimes.Round{Tasks: true, Repeated: true}
	p.onThreads = map[uint64]*onThread{}

	var addrs []uint64
	for _, g := range ran {
		addrs = append(addrs, g.mark.Addr)
	}
	s := newScan(p, p.view.Load(), func(task runtimes.Task) {
		if before := ran[task.ID]; before != nil && !p.sameStack(before.shown, task.Trace) {
			l.progress[task.ID] = watched{progress: stack.Moving, mark: before.mark}
		}
	})
	s.read(ctx, addrs)
	s.settleMoving(ctx)
}

// sameStack allows for a goroutine that spins in one function, and is preempted there now and then.
func (p *plug) sameStack(before, after *trace.Trace) bool {
	before = p.belowPreemption(before)
	after = p.belowPreemption(after)
	return trace.SameCallers(before, after) && p.functionAt(before.Places[0].Lookup()) == p.functionAt(after.Places[0].Lookup())
}

func (p *plug) belowPreemption(walked *trace.Trace) *trace.Trace {
	at := slices.IndexFunc(walked.Places, func(place trace.Place) bool { return p.functionAt(place.Lookup()) == "runtime.asyncPreempt" })
	return &trace.Trace{Places: walked.Places[at+1:]}
}
