package cpython

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/stack"
)

var asyncioTasks = &runtimes.TaskKind{Language: language}

// The doubts about a chain of awaits.
const (
	brokenAwaits runtimes.Doubt = "its inner frames are missing: its chain of awaits is broken"
	longAwaits   runtimes.Doubt = "its inner frames are left out: there are more than --depth, or than 65536"
	foreignTask  runtimes.Doubt = "its coroutine is not written in Python"
)

// A task is an asyncio task that is not done, at one moment.
type task struct {
	object uint64
	owner  *asyncio
	taskFields
	chain
	progress progress
	// id is our own number for it, and title its name.
	id    uint64
	title string
}

// HasTasks implements runtimes.Runtime.
func (p *plug) HasTasks() bool {
	c := p.census.Load()
	if c == nil {
		return false
	}
	m := p.python.Load().open(p.process.Image().ReadAt)
	defer m.forget()
	return slices.ContainsFunc(c.interpreters, func(interp uint64) bool { return p.asyncioOf(m, interp) != nil })
}

// Tasks implements runtimes.Runtime.
func (p *plug) Tasks(ctx context.Context, each func(runtimes.Task)) error {
	m := p.look()
	defer m.forget()
	tasks, err := p.listTasks(ctx, m)
	tasks = p.settle(ctx, m, tasks)
	// This puts Task-9 before Task-10.
	slices.SortFunc(tasks, func(a, b *task) int {
		return cmp.Or(cmp.Compare(len(a.title), len(b.title)), cmp.Compare(a.title, b.title), cmp.Compare(a.object, b.object))
	})
	board := &taskBoard{memory: m, plug: p, tasks: tasks, byObject: map[uint64]*task{}}
	for i, t := range tasks {
		t.id = uint64(i + 1)
		board.byObject[t.object] = t
	}
	for _, t := range tasks {
		if ctx.Err() != nil {
			break
		}
		// In a profile, a task that runs is in its thread's sample.
		if t.progress != executing || !p.round.Repeated {
			each(board.describe(t))
		}
	}
	return err
}

// listTasks reads the tasks of all interpreters once.
func (p *plug) listTasks(ctx context.Context, m *memory) (tasks []*task, failure error) {
	const attempts = 3
	for _, interp := range p.census.Load().interpreters {
		a := p.asyncioOf(m, interp)
		if a == nil {
			continue
		}
		objects, err := p.findTasks(m, a, interp)
		for i := 1; i < attempts && errors.Is(err, errTasksChanged); i++ {
			m.forget()
			objects, err = p.findTasks(m, a, interp)
		}
		failure = cmp.Or(failure, err)
		slices.Sort(objects)
		for _, object := range slices.Compact(objects) {
			if t := p.readTask(m, a, object); t != nil && ctx.Err() == nil {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks, failure
}

// readTask returns nil for a task that is done, or for what is no task.
func (p *plug) readTask(m *memory, a *asyncio, object uint64) *task {
	t := &task{object: object, owner: a, taskFields: a.fieldsOf(m, object)}
	if t.coroutine == 0 {
		return nil
	}
	if m.isNone(t.waiter) {
		t.waiter = 0
	}
	t.title = m.taskName(t.name)
	coroutine := m.coroutineIn(t.coroutine)
	// If its coroutine is not written in Python, only its wait shows that a task is not done.
	if coroutine == 0 && t.waiter == 0 {
		return nil
	}
	if m.isDone(t.waiter, t.loop) {
		t.waiter = 0
	}
	if coroutine == 0 {
		t.progress = suspended
		t.doubt = foreignTask
		return t
	}
	t.chain, t.progress = m.readAwaits(coroutine, &p.codes, p.depth)
	if t.progress == finished {
		return nil
	}
	return t
}

func (m *memory) isNone(object uint64) bool { return m.className(object) == "NoneType" }

// settle reads each task again until two readings agree, since the process runs meanwhile.
func (p *plug) settle(ctx context.Context, m *memory, tasks []*task) []*task {
	const attempts = 5
	var settled []*task
	for i := 0; i < attempts && len(tasks) > 0 && ctx.Err() == nil; i++ {
		m.forget()
		var moved []*task
		for _, t := range tasks {
			now := p.readTask(m, t.owner, t.object)
			switch {
			case now == nil:
			case t.sameAs(now):
				settled = append(settled, t)
			default:
				moved = append(moved, now)
			}
		}
		tasks = moved
	}
	for _, t := range tasks {
		t.chain = chain{doubt: runtimes.KeptMoving}
		t.waiter = 0
	}
	return append(settled, tasks...)
}

func (t *task) sameAs(other *task) bool {
	// The frames of one that runs are taken from its thread.
	return other != nil && t.taskFields == other.taskFields && t.progress == other.progress &&
		(t.progress == executing || samePlace(t.frames, other.frames))
}

// describe returns a task as the target wants it.
func (b *taskBoard) describe(t *task) runtimes.Task {
	result := runtimes.Task{TaskID: runtimes.TaskID{Kind: asyncioTasks, ID: t.id}, Name: t.title, Doubt: t.doubt, State: "runnable"}
	frames := t.frames
	switch {
	case t.progress == executing && len(frames) > 0:
		result.State = "running"
		result.TID, frames = b.plug.onThread(frames[0])
		if result.TID == 0 {
			result.Doubt = runtimes.RanMeanwhile
		}
	case t.waiter != 0:
		result.State, result.Wait = b.waitOf(t)
	}
	if len(frames) == 0 {
		result.Trace = trace.NotCaptured
		return result
	}
	calls := make([]trace.Call, len(frames))
	for i := range frames {
		calls[i] = frames[i].call(b.minor)
	}
	result.Trace = b.plug.process.Share(&trace.Walk{End: stack.Complete, Calls: [][]trace.Call{calls}})
	return result
}

// onThread returns the thread that was running a task's outermost frame, with
// the task's frames there. If none was, it returns 0 and that frame.
func (p *plug) onThread(outermost frame) (int, []frame) {
	for tid, r := range p.readings {
		if i := slices.IndexFunc(r.frames, func(f frame) bool { return f.addr == outermost.addr }); i >= 0 {
			return tid, r.frames[:i+1]
		}
	}
	return 0, []frame{outermost}
}
