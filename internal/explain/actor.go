package explain

import (
	"slices"

	"gostack/stack"
)

// An Actor is a thread, or some goroutines or tasks with one stack. A goroutine
// or task that is on a thread makes one actor with that thread.
type Actor struct {
	Process   *stack.Process
	Thread    *stack.Thread
	Goroutine *stack.Goroutine
	Task      *stack.TaskGroup
	// IDs are those of the goroutines or tasks that it stands for, which may be
	// only some of their group.
	IDs []uint64

	State  string
	Wait   *stack.Wait
	Frames []stack.Frame
	End    stack.End
	Place  Place
	// Test is the name of the test that it is in, if any.
	Test string
	// Bystander is set where the place would tell nothing: in a program such as make
	// that waits for its child, or a nameless one such as cat that a job has started.
	Bystander bool
	// Loop is the state of its event loop, if it is a thread of node that has one.
	Loop Loop

	code *code
	// lingers is set for idle threads that alone keep a Java VM from ending, and for the one that waits for them.
	lingers bool
	// told is set once the summary has a line for it.
	told bool
}

// Count returns how many threads, goroutines or tasks the actor stands for.
func (a *Actor) Count() int {
	if a.Thread != nil {
		return 1
	}
	return len(a.IDs)
}

// Running reports whether the actor has a processor, or lacks only that.
func (a *Actor) Running() bool { return a.State == "running" || a.State == "runnable" }

// isHeld reports whether the kernel, a signal or a debugger keeps the actor from running.
func (a *Actor) isHeld() bool {
	return a.State == "uninterruptible" || a.State == "stopped" || a.State == "traced"
}

// index returns that of the innermost frame of one of some functions, or -1.
func (a *Actor) index(functions ...string) int {
	for i := range a.Frames {
		if slices.Contains(functions, a.Frames[i].Function) {
			return i
		}
	}
	return -1
}

// calls reports whether one of some functions is on the stack.
func (a *Actor) calls(functions ...string) bool { return a.index(functions...) >= 0 }

// A cast is all the actors of a dump.
type cast struct {
	actors    []*Actor
	byProcess map[int][]*Actor
	// byParty has the threads, and each goroutine or task that a wait or a
	// verdict names. Every such party is an actor of its own.
	byParty map[partyKey]*Actor
}

// A partyKey has the process and at most one other id.
type partyKey struct {
	pid, tid        int
	goroutine, task uint64
}

func keyOfParty(p stack.Party) partyKey {
	if p.Goroutine != 0 || p.Task != 0 {
		return partyKey{pid: p.PID, goroutine: p.Goroutine, task: p.Task}
	}
	return partyKey{pid: p.PID, tid: p.TID}
}

const mainGoroutine = 1

// newCast finds the actors of a dump. Goroutines and tasks in apart are taken out of their groups.
func newCast(s *stack.Snapshot, apart map[partyKey]bool) *cast {
	c := &cast{byProcess: map[int][]*Actor{}, byParty: map[partyKey]*Actor{}}
	severalPrograms := slices.ContainsFunc(s.Processes, func(p *stack.Process) bool { return p.Name != s.Processes[0].Name })
	for _, p := range s.Processes {
		first := len(c.actors)
		c.addThreads(p)
		c.addGoroutines(p, apart)
		c.addTasks(p, apart)
		code := newCode(p)
		for _, a := range c.actors[first:] {
			a.code = code
			a.Place = code.place(a.Frames)
			a.Test = testOf(a)
			a.Bystander = a.Place.Origin != Own && (waitsForProcess(a) || waitsForSafepoint(a)) || severalPrograms && isNamelessTool(a)
			a.Loop = loopOf(a)
		}
		c.byProcess[p.PID] = slices.Clip(c.actors[first:])
		c.markLingering(p.PID)
	}
	return c
}

// isNamelessTool reports whether an actor is the only thread of an installed
// program, at a place without a name.
func isNamelessTool(a *Actor) bool {
	f := a.Place.Frame
	return f != nil && f.Function == "" && len(a.Process.Threads) == 1 && moduleOrigin(f.Module) != Own
}

func (c *cast) addThreads(p *stack.Process) {
	for _, t := range p.Threads {
		a := &Actor{Process: p, Thread: t, State: t.State, Wait: t.Wait, Frames: t.Frames, End: t.End}
		// The VM's thread wakes all the time, only to see whether the others have stopped.
		if a.Running() && waitsForSafepoint(a) {
			a.State = "sleeping"
		}
		c.actors = append(c.actors, a)
		c.byParty[partyKey{pid: p.PID, tid: t.TID}] = a
	}
}

func (c *cast) addGoroutines(p *stack.Process, apart map[partyKey]bool) {
	// There may be a million ids, so each costs one look in a small map.
	special := map[uint64]*Actor{}
	for key := range apart {
		if key.pid == p.PID && key.goroutine != 0 {
			special[key.goroutine] = nil
		}
	}
	for _, t := range p.Threads {
		if t.Goroutine != 0 {
			special[t.Goroutine] = c.byParty[partyKey{pid: p.PID, tid: t.TID}]
		}
	}
	for _, g := range p.Goroutines {
		group := Actor{Process: p, Goroutine: g, State: g.State, Wait: g.Wait, Frames: g.Frames, End: g.End}
		var rest []uint64
		for _, id := range g.IDs {
			thread, isSpecial := special[id]
			if isSpecial {
				c.addMember(group, thread, id, partyKey{pid: p.PID, goroutine: id})
			} else {
				rest = append(rest, id)
			}
		}
		c.addGroup(group, rest)
	}
}

func (c *cast) addTasks(p *stack.Process, apart map[partyKey]bool) {
	for _, g := range p.Tasks {
		group := Actor{Process: p, Task: g, State: g.State, Wait: g.Wait, Frames: g.Frames, End: g.End}
		thread := c.byParty[partyKey{pid: p.PID, tid: g.TID}]
		var rest []uint64
		for _, id := range g.IDs {
			key := partyKey{pid: p.PID, task: id}
			if thread != nil || apart[key] {
				c.addMember(group, thread, id, key)
			} else {
				rest = append(rest, id)
			}
		}
		c.addGroup(group, rest)
	}
}

func (c *cast) addGroup(group Actor, ids []uint64) *Actor {
	if len(ids) == 0 {
		return nil
	}
	group.IDs = ids
	c.actors = append(c.actors, &group)
	return &group
}

// addMember adds one goroutine or task of a group, as part of its thread if it has one.
func (c *cast) addMember(group Actor, thread *Actor, id uint64, key partyKey) {
	if thread == nil {
		c.byParty[key] = c.addGroup(group, []uint64{id})
		return
	}
	thread.Goroutine = group.Goroutine
	thread.Task = group.Task
	thread.IDs = []uint64{id}
	if group.Wait != nil && (thread.Wait == nil || thread.Wait.Kind == "") {
		thread.Wait = group.Wait
	}
	if len(thread.Frames) == 0 {
		thread.Frames = group.Frames
		thread.End = group.End
	}
	c.byParty[key] = thread
}

// namedParties returns those that a dump refers to one by one: holders, parties
// to verdicts, and main goroutines.
func namedParties(s *stack.Snapshot) map[partyKey]bool {
	named := map[partyKey]bool{}
	addHolders := func(w *stack.Wait) {
		if w == nil {
			return
		}
		for _, holder := range w.Holders {
			named[keyOfParty(holder)] = true
		}
	}
	for _, d := range slices.Concat(s.Deadlocks, s.LikelyDeadlocks) {
		for _, w := range d.Parties {
			named[keyOfParty(w.Party)] = true
		}
	}
	for _, p := range s.Processes {
		for _, t := range p.Threads {
			addHolders(t.Wait)
		}
		for _, g := range p.Goroutines {
			addHolders(g.Wait)
			named[partyKey{pid: p.PID, goroutine: mainGoroutine}] = true
		}
		for _, g := range p.Tasks {
			addHolders(g.Wait)
		}
	}
	return named
}
