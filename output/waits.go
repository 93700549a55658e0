package output

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

// WaitObject words what a thread or task of a process waits on, and who holds
// it. The words of a saved dump stand as they are. The result is not escaped.
func WaitObject(w *stack.Wait, pid int) string {
	if w.Object != "" {
		return w.Object
	}
	switch {
	case w.Objects > 1:
		return manyObjectsText(w)
	case w.Kind == stack.WaitPoll:
		return watchedText(&w.Resource, pid)
	case w.ExitedHolder != 0:
		return resourceText(&w.Resource) + exitedText(w.ExitedHolder, &w.Resource)
	case len(w.Holders) == 0:
		return resourceAloneText(&w.Resource)
	}
	probable := slices.ContainsFunc(w.Holders, func(p stack.Party) bool { return p.Probable })
	return resourceText(&w.Resource) + holderLink(w.Kind, probable) + partiesText(w.Holders, pid)
}

// DeadlockSummary words a verdict of a dump as one sentence. The words of a
// saved dump stand as they are. The result is not escaped.
func DeadlockSummary(s *stack.Snapshot, d *stack.Deadlock) string {
	if d.Summary != "" || len(d.Parties) == 0 {
		return d.Summary
	}
	first := d.Parties[0]
	// Threads are named with their process unless only one can be meant.
	home := first.PID
	if len(s.Processes) != 1 || s.Processes[0].PID != home || slices.ContainsFunc(d.Parties, func(w stack.Waiter) bool { return w.PID != home }) {
		home = 0
	}
	if d.Kind == stack.Abandoned {
		var parties []stack.Party
		for _, w := range d.Parties {
			parties = append(parties, w.Party)
		}
		verb := " waits for "
		if len(parties) > 1 {
			verb = " wait for "
		}
		return partiesText(parties, home) + verb + waitsFor(&first) + exitedText(first.Holder.TID, first.Resource)
	}
	text := partyText(first.Party, home)
	for i, w := range d.Parties {
		var kind stack.WaitKind
		if w.Resource != nil {
			kind = w.Resource.Kind
		}
		text += " waits for " + waitsFor(&w) + holderLink(kind, w.Holder.Probable) + partyText(w.Awaited(), home)
		if i < len(d.Parties)-1 {
			text += nextSubject(&w, home)
		}
	}
	return text
}

// nextSubject leads from whom a party waits for to the next party of its cycle.
func nextSubject(w *stack.Waiter, home int) string {
	if partyText(w.Awaited(), home) == partyText(w.Holder, home) {
		return ", which"
	}
	return ", whose " + partyText(w.Holder, w.Holder.PID)
}

func waitsFor(w *stack.Waiter) string {
	if w.Resource == nil {
		return w.WaitsFor
	}
	return cmp.Or(w.WaitsFor, resourceText(w.Resource))
}

// wordedThreads returns copies of a process's threads, whose waits have their words.
func wordedThreads(p *stack.Process) []*stack.Thread {
	threads := make([]*stack.Thread, len(p.Threads))
	for i, t := range p.Threads {
		worded := *t
		worded.Wait = wordedWait(t.Wait, p.PID)
		threads[i] = &worded
	}
	return threads
}

// wordedTasks returns copies of a process's tasks, whose waits have their words.
func wordedTasks(p *stack.Process) []*stack.TaskGroup {
	var tasks []*stack.TaskGroup
	for _, g := range p.Tasks {
		worded := *g
		worded.Wait = wordedWait(g.Wait, p.PID)
		tasks = append(tasks, &worded)
	}
	return tasks
}

func wordedWait(w *stack.Wait, pid int) *stack.Wait {
	if w == nil {
		return nil
	}
	worded := *w
	worded.Object = WaitObject(w, pid)
	return &worded
}

// wordedDeadlocks returns a copy of some verdicts with their words, for saving.
// It is never nil.
func wordedDeadlocks(s *stack.Snapshot, deadlocks []stack.Deadlock) []stack.Deadlock {
	worded := []stack.Deadlock{}
	for _, d := range deadlocks {
		d.Summary = DeadlockSummary(s, &d)
		d.Parties = slices.Clone(d.Parties)
		for i := range d.Parties {
			d.Parties[i].WaitsFor = waitsFor(&d.Parties[i])
		}
		worded = append(worded, d)
	}
	return worded
}

const plainSleep = "a sleep"

// isSleep reports whether a wait is for nothing but its timeout.
func isSleep(w *stack.Wait) bool {
	if w.Kind != "" {
		return w.Kind == stack.WaitSleep
	}
	// An old dump has no kinds. It shows a sleep by the call, or for a poll
	// without descriptors by these words.
	return w.Syscall == "nanosleep" || w.Syscall == "clock_nanosleep" || w.Object == plainSleep
}

var memoryNouns = map[stack.WaitKind]string{
	stack.WaitCondition: "condition variable",
	stack.WaitRWLock:    "read-write lock",
	stack.WaitOnce:      "one-time initialisation",
}

// resourceAloneText words a resource that no holder follows.
func resourceAloneText(r *stack.Resource) string {
	switch {
	case r.Kind == stack.WaitSafepoint:
		return "the end of a safepoint"
	case r.Kind != stack.WaitExit:
		return resourceText(r)
	case r.ID != 0:
		return "the exit of process " + strconv.Itoa(r.ID)
	}
	return "the exit of a thread"
}

func resourceText(r *stack.Resource) string {
	if text := runtimeObjectText(r); text != "" {
		return text
	}
	inode := strconv.FormatUint(r.Inode, 10)
	switch r.Kind {
	case "":
		return ""
	case stack.WaitExit:
		return "the exit"
	case stack.WaitAnyChild:
		return "the exit of a child"
	case stack.WaitVfork:
		return "its child's exec or exit"
	case stack.WaitSleep:
		if r.DurationNS == 0 {
			return plainSleep
		}
		return plainSleep + " of " + time.Duration(r.DurationNS).String()
	case stack.WaitSignal:
		return "a signal"
	case stack.WaitGIL:
		return "the GIL"
	case stack.WaitSysVSemaphore:
		return "System V semaphore " + strconv.Itoa(r.ID)
	case stack.WaitSysVQueue:
		return "System V message queue " + strconv.Itoa(r.ID)
	case stack.WaitFile:
		return "file " + r.Path
	case stack.WaitFileLock:
		return "the lock on " + r.Path
	case stack.WaitDescriptor:
		if r.Type == "" {
			return descriptorText(r)
		}
		return r.Type + " (" + descriptorText(r) + ")"
	case stack.WaitSocket:
		return socketText(r)
	case stack.WaitPipe:
		return "pipe " + inode
	case stack.WaitPipeData:
		return "data in pipe " + inode
	case stack.WaitPipeRoom:
		return "room in pipe " + inode
	case stack.WaitEpoll:
		return "events on epoll " + descriptorText(r)
	}
	return memoryObjectText(r)
}

func memoryObjectText(r *stack.Resource) string {
	noun := cmp.Or(r.Type, memoryNouns[r.Kind], string(r.Kind))
	switch {
	case r.Variable != "" && r.Offset != 0:
		return fmt.Sprintf("%s %s+%#x", noun, r.Variable, r.Offset)
	case r.Variable != "":
		return noun + " " + r.Variable
	case r.Address != 0:
		return noun + " at " + r.Address.String()
	}
	return "a " + noun
}

func descriptorText(r *stack.Resource) string {
	if r.Descriptor == nil {
		return "descriptor"
	}
	return "descriptor " + strconv.Itoa(*r.Descriptor)
}

func socketText(r *stack.Resource) string {
	noun := strings.TrimSpace(r.Protocol + " socket")
	switch {
	case r.Remote != "" && r.Local == "":
		return "a " + noun + " to " + r.Remote
	case r.Remote != "":
		return noun + " from " + r.Local + " to " + r.Remote
	case r.Local != "":
		return noun + " listening on " + r.Local
	}
	return noun + " " + cmp.Or(r.Path, strconv.FormatUint(r.Inode, 10))
}

func watchedText(r *stack.Resource, pid int) string {
	var parts []string
	for _, member := range r.Watching[:min(len(r.Watching), namedInLine)] {
		// Only the lines below a wait's own name the process of a pidfd.
		if member.Kind == stack.WaitDescriptor {
			member.Holders = nil
		}
		parts = append(parts, WaitObject(&member, pid))
	}
	if more := len(r.Watching) - len(parts) + r.Unlisted; more > 0 {
		parts = append(parts, strconv.Itoa(more)+" more descriptors")
	}
	return strings.Join(parts, "; or ")
}

var holderRoles = map[stack.WaitKind]string{
	stack.WaitAnyChild: "one of",
	stack.WaitPipeData: "written by",
	stack.WaitPipeRoom: "read by",
	stack.WaitSocket:   "connected to",

	stack.WaitFuture:     "run by",
	stack.WaitClassInit:  "run by",
	stack.WaitSafepoint:  "not yet reached by",
	stack.WaitNonDaemons: "held up by",
}

// holderLink returns the words between a resource and its holders.
func holderLink(kind stack.WaitKind, probable bool) string {
	role := cmp.Or(holderRoles[kind], "held by")
	switch {
	case kind == stack.WaitExit:
		return " of "
	case probable:
		return ", probably " + role + " "
	}
	return ", " + role + " "
}

// exitedText words the holder of a lock, which may be nil in an old dump.
func exitedText(tid int, lock *stack.Resource) string {
	if lock != nil && lock.LastOwner != "" {
		return `, held by the thread "` + lock.LastOwner + `", which has exited`
	}
	switch tid {
	case stack.UnknownThread:
		return ", held by a thread that has exited or that a fork left behind"
	case stack.PresumedThread:
		return ", probably held by a thread that a fork left behind"
	}
	return ", held by LWP " + strconv.Itoa(tid) + ", which has exited"
}

// partiesText words some parties as they are seen from the process home.
func partiesText(parties []stack.Party, home int) string {
	const most = 4
	var names []string
	for _, party := range parties[:min(len(parties), most)] {
		names = append(names, partyText(party, home))
	}
	if len(parties) > most {
		names = append(names, strconv.Itoa(len(parties)-most)+" more")
	}
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

func partyText(party stack.Party, home int) string {
	process := "process " + strconv.Itoa(party.PID) + ` "` + party.Process + `"`
	var member string
	switch {
	case party.Goroutine != 0:
		member = "goroutine " + strconv.FormatUint(party.Goroutine, 10)
	case party.TaskName != "":
		member = `task "` + party.TaskName + `"`
	case party.Task != 0:
		member = "task " + strconv.FormatUint(party.Task, 10)
	case party.TID == 0, party.TID == party.PID && party.PID != home:
		return process
	default:
		member = "LWP " + strconv.Itoa(party.TID)
	}
	if party.PID == home {
		return member
	}
	return member + " of " + process
}
