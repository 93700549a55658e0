package dump

import (
	"cmp"
	"slices"
	"time"

	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/internal/waits"
	"gostack/stack"
)

// taskGroups collects the goroutines and other tasks of a process by what they have in common.
type taskGroups struct {
	// apart keeps every task in a group of its own.
	apart bool
	byKey map[taskKey]*taskGroup
	all   []*taskGroup
}

// A taskKey is what the tasks of a group have in common.
type taskKey struct {
	kind           *runtimes.TaskKind
	state          string
	doubt          runtimes.Doubt
	locked         bool
	inKernel, idle bool
	watcher        runtimes.Watcher
	trace, creator *trace.Trace
	// The tasks wait for the same sort of thing, though perhaps each for its own.
	waitKind stack.WaitKind
	waitType string
	// unheld is set if the tasks have an Object.
	unheld bool
}

type taskGroup struct {
	taskKey
	members []member
	// names has the names of the tasks that have one, by id.
	names map[uint64]string
	// objects has the Object of each task, once there are two that differ.
	objects     map[uint64]struct{}
	firstObject uint64
	// wait is set once the waits are worked out, and watch after --watch.
	wait  *stack.Wait
	watch *stack.GroupWatch
	// shortestWait and longestWait are among the waits of a second or more.
	shortestWait, longestWait time.Duration
	labels                    labelSets
}

type member struct {
	id   uint64
	tid  int
	wait *waits.RuntimeWait
}

func (gs *taskGroups) add(task *runtimes.Task) {
	g := gs.groupFor(task)
	m := member{id: task.ID, tid: task.TID, wait: task.Wait}
	if g.unheld {
		m.wait = g.absorb(task)
	}
	g.members = append(g.members, m)
	if task.Name != "" {
		if g.names == nil {
			g.names = map[uint64]string{}
		}
		g.names[task.ID] = task.Name
	}
	if task.Waited >= time.Second {
		g.shortestWait = min(cmp.Or(g.shortestWait, task.Waited), task.Waited)
		g.longestWait = max(g.longestWait, task.Waited)
	}
	g.labels.add(task.ID, task.Labels)
}

func (gs *taskGroups) groupFor(task *runtimes.Task) *taskGroup {
	key := taskKey{
		kind: task.Kind, state: task.State, doubt: task.Doubt, locked: task.Locked, inKernel: task.InKernel, idle: task.Idle,
		watcher: task.Watcher, trace: task.Trace, creator: task.Creator,
	}
	if task.Wait != nil {
		key.waitKind = task.Wait.Wait.Kind
		key.waitType = task.Wait.Wait.Type
		key.unheld = task.Object != 0
	}
	if g := gs.byKey[key]; g != nil {
		return g
	}
	g := &taskGroup{taskKey: key}
	gs.all = append(gs.all, g)
	if gs.byKey == nil {
		gs.byKey = map[taskKey]*taskGroup{}
	}
	if !gs.apart {
		gs.byKey[key] = g
	}
	return g
}

// assemble names the groups and sorts them: the program's own first, and the
// most frequent first among those. The results share no memory with the
// groups, to which a reading that is past its deadline may still add.
func (gs *taskGroups) assemble(names *namer) ([]*stack.Goroutine, []*stack.TaskGroup) {
	goroutines := []*stack.Goroutine{}
	var tasks []*stack.TaskGroup
	for _, g := range gs.all {
		if g.kind.Native() {
			goroutines = append(goroutines, g.asGoroutine(names))
		} else {
			tasks = append(tasks, g.asTaskGroup(names))
		}
	}
	slices.SortFunc(goroutines, func(a, b *stack.Goroutine) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), mostFirst(a.IDs, b.IDs))
	})
	slices.SortFunc(tasks, func(a, b *stack.TaskGroup) int { return mostFirst(a.IDs, b.IDs) })
	return goroutines, tasks
}

func rank(g *stack.Goroutine) int {
	if g.Runtime {
		return 1
	}
	return 0
}

// mostFirst orders sorted lists of ids by length, and then by their lowest id.
func mostFirst(a, b []uint64) int {
	return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a[0], b[0]))
}

func (g *taskGroup) ids() []uint64 {
	ids := make([]uint64, len(g.members))
	for i, m := range g.members {
		ids[i] = m.id
	}
	slices.Sort(ids)
	return ids
}

// tid returns the thread of a lone task.
func (g *taskGroup) tid() int {
	if len(g.members) > 1 {
		return 0
	}
	return g.members[0].tid
}

func (g *taskGroup) asGoroutine(names *namer) *stack.Goroutine {
	result := &stack.Goroutine{
		IDs: g.ids(), State: g.state, Locked: g.locked, TID: g.tid(), Wait: g.wait, Watch: g.watch, Note: string(g.doubt),
		MinWaitS: int64(g.shortestWait / time.Second), MaxWaitS: int64(g.longestWait / time.Second),
		End: g.trace.End, Frames: names.frames(g.trace, g.kind),
	}
	if g.creator != nil {
		result.CreatedBy = &names.frames(g.creator, g.kind)[0]
	}
	if g.kind.OfRuntime != nil {
		result.Runtime = g.kind.OfRuntime(result.Frames, result.CreatedBy)
	}
	result.Labels, result.MoreLabels = g.labels.split(len(g.members))
	return result
}

func (g *taskGroup) asTaskGroup(names *namer) *stack.TaskGroup {
	result := &stack.TaskGroup{
		Language: g.kind.Language, IDs: g.ids(), State: g.state, TID: g.tid(), Wait: g.wait, Note: string(g.doubt),
		End: g.trace.End, Frames: names.frames(g.trace, g.kind),
	}
	for _, id := range result.IDs {
		result.Names = append(result.Names, g.names[id])
	}
	return result
}
