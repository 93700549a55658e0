package output

import (
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// A tally collects the items that have the same key.
type tally[T string | int | owned[stack.Thread] | owned[stack.Goroutine] | owned[stack.TaskGroup]] struct {
	index map[string]int
	lists [][]T
}

func (t *tally[T]) add(key string, item T) {
	i, seen := t.index[key]
	if !seen {
		if t.index == nil {
			t.index = map[string]int{}
		}
		i = len(t.lists)
		t.lists = append(t.lists, nil)
		t.index[key] = i
	}
	t.lists[i] = append(t.lists[i], item)
}

// ranked returns the items by key, the most frequent first.
func (t *tally[T]) ranked() [][]T {
	slices.SortStableFunc(t.lists, func(a, b []T) int { return len(b) - len(a) })
	return t.lists
}

// An owned is a thread, or some goroutines or tasks, with its process.
type owned[T stack.Thread | stack.Goroutine | stack.TaskGroup] struct {
	it      *T
	process *stack.Process
}

// appendPortableKey appends the identity of a stack, with addresses that do not
// depend on where a process has loaded its modules.
func appendPortableKey(key []byte, frames []stack.Frame, end stack.End) []byte {
	key = stack.AppendKey(key, nil, end)
	for _, f := range frames {
		where := f.Module
		if where == "" {
			where = f.Function
		} else {
			f.PC = f.Offset
		}
		key = strconv.AppendInt(key, int64(len(where)), 10)
		key = append(append(key, ':'), where...)
		key = f.AppendKey(key)
		// Two builds can have one path, as when a program was replaced while it ran.
		key = append(append(key, f.Function...), 0)
	}
	return key
}

// grouped writes each distinct stack of all processes once.
func (p *printer) grouped(s *stack.Snapshot) {
	var threads tally[owned[stack.Thread]]
	var goroutines tally[owned[stack.Goroutine]]
	var tasks tally[owned[stack.TaskGroup]]
	var key []byte
	for _, process := range s.Processes {
		for _, t := range wordedThreads(process) {
			key = stack.AppendKey(key[:0], t.Kernel, stack.Complete)
			key = appendPortableKey(key, t.Frames, t.End)
			threads.add(string(key), owned[stack.Thread]{t, process})
		}
		// Within a process, --goroutines has said what belongs together.
		seen := map[string]int{}
		apart := func(state string, frames []stack.Frame, end stack.End) string {
			key = appendPortableKey(append(key[:0], state...), frames, end)
			seen[string(key)]++
			return string(key) + strconv.Itoa(seen[string(key)])
		}
		for _, g := range process.Goroutines {
			goroutines.add(apart(g.State+"\x00"+creatorKey(g), g.Frames, g.End), owned[stack.Goroutine]{g, process})
		}
		for _, g := range process.Tasks {
			tasks.add(apart(g.State, g.Frames, g.End), owned[stack.TaskGroup]{g, process})
		}
	}
	for _, group := range threads.ranked() {
		p.line()
		p.threadGroup(group)
		p.threadStack(group[0].it)
	}
	p.groupedGoroutines(goroutines.lists)
	p.groupedTasks(tasks.lists)
}

func creatorKey(g *stack.Goroutine) string {
	if g.CreatedBy == nil {
		return ""
	}
	return g.CreatedBy.Function + ":" + strconv.Itoa(g.CreatedBy.Line)
}

// threadGroup writes all that stands above the frames of some threads.
func (p *printer) threadGroup(group []owned[stack.Thread]) {
	first := group[0]
	p.turnTo(first.process)
	if len(group) == 1 {
		p.threadHeader(first.it)
		p.whose(crowdOf(group))
		p.notesOf(first.it)
		return
	}
	var names, notes tally[string]
	var tids []int
	for _, t := range group {
		tids = append(tids, t.it.TID)
		names.add(t.it.Name, t.it.Name)
		for _, line := range p.threadNotes(t.it) {
			notes.add(line, line)
		}
	}
	name := quote(names.ranked()[0][0])
	if others := len(names.lists) - 1; others > 0 {
		name += " and " + count(others, "other name")
	}
	p.line(p.paint(bold, "Threads: "+strconv.Itoa(len(group))), " (LWP ", ranges(tids), " ", name, "):")
	processes := crowdOf(group)
	p.whose(processes)
	p.sharedNotes(notes.ranked(), len(group))
	sameWait := !slices.ContainsFunc(group, func(t owned[stack.Thread]) bool { return waitText(t.it) != waitText(first.it) })
	if len(processes) == 1 && sameWait {
		for _, line := range watchingLines(first.it.Wait, p.pid) {
			p.note(line)
		}
	}
}

// sharedNotes writes the most frequent of the notes of some number of threads.
func (p *printer) sharedNotes(lines [][]string, members int) {
	const mostNotes = 5
	for _, same := range lines[:min(len(lines), mostNotes)] {
		if len(same) == members {
			p.note(same[0])
		} else {
			p.note(strconv.Itoa(len(same)), " of them: ", same[0])
		}
	}
	if more := len(lines) - mostNotes; more > 0 {
		flag := "--group"
		if p.Brief {
			flag = "--brief"
		}
		p.note("and ", count(more, "more such line"), "; leave out ", flag, " to see them")
	}
}

// crowdOf returns the processes of a group, whose members are in their order.
func crowdOf[T stack.Thread | stack.Goroutine | stack.TaskGroup](group []owned[T]) []*stack.Process {
	var processes []*stack.Process
	for _, member := range group {
		processes = append(processes, member.process)
	}
	return slices.Compact(processes)
}

// whose says which processes a stack is in, if the dump has several.
func (p *printer) whose(processes []*stack.Process) {
	switch {
	case !p.several:
	case len(processes) == 1:
		p.note("in process ", processLabel(processes[0]))
	default:
		var pids []int
		for _, process := range processes {
			pids = append(pids, process.PID)
		}
		p.note("in ", strconv.Itoa(len(pids)), " processes: ", ranges(pids))
	}
}

func (p *printer) groupedGoroutines(groups [][]owned[stack.Goroutine]) {
	members := func(group []owned[stack.Goroutine]) (total int) {
		for _, g := range group {
			total += len(g.it.IDs)
		}
		return total
	}
	// The runtime's own stay at the end.
	rank := func(group []owned[stack.Goroutine]) int {
		if group[0].it.Runtime {
			return 0
		}
		return members(group)
	}
	slices.SortStableFunc(groups, func(a, b []owned[stack.Goroutine]) int { return rank(b) - rank(a) })
	for _, group := range groups {
		first := group[0]
		p.line()
		p.turnTo(first.process)
		if len(group) == 1 {
			// Scripts read this header, so it cannot start with the count.
			p.goroutine(first.it, p.pid)
		} else {
			p.countedHeader("Goroutines", members(group), "", first.it.State)
			p.taskStack(first.it.Frames, first.it.End, first.it.Note)
			p.creator(first.it.CreatedBy)
		}
		p.whose(crowdOf(group))
	}
}

func (p *printer) groupedTasks(groups [][]owned[stack.TaskGroup]) {
	members := func(group []owned[stack.TaskGroup]) (total int) {
		for _, g := range group {
			total += len(g.it.IDs)
		}
		return total
	}
	slices.SortStableFunc(groups, func(a, b []owned[stack.TaskGroup]) int { return members(b) - members(a) })
	for _, group := range groups {
		first := group[0]
		p.line()
		p.turnTo(first.process)
		switch {
		case members(group) == 1:
			p.tasks(first.it, p.pid)
		case len(group) == 1:
			p.countedHeader("Tasks", members(group), taskNames(first.it), first.it.State)
			p.taskWait(first.it.Wait, p.pid)
			p.taskStack(first.it.Frames, first.it.End, first.it.Note)
		default:
			p.countedHeader("Tasks", members(group), "", first.it.State)
			p.taskStack(first.it.Frames, first.it.End, first.it.Note)
		}
		p.whose(crowdOf(group))
	}
}

// countedHeader heads the stack of some goroutines or tasks with their number.
// which lists some of them, or is empty.
func (p *printer) countedHeader(title string, members int, which, state string) {
	if which != "" {
		which = " (" + which + ")"
	}
	p.line(p.paint(bold, title+": "+strconv.Itoa(members)), which, " [", Escape(state), "]:")
}

// creator writes the go statement that started some goroutines, if it is not nil.
func (p *printer) creator(f *stack.Frame) {
	if f == nil {
		return
	}
	name := Escape(f.Function)
	if name == "" {
		name = f.PC.String()
	}
	p.note("created by ", name, p.where(f))
}

// ranges writes numbers as "3, 5-9".
func ranges(numbers []int) string {
	slices.Sort(numbers)
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts = append(parts, part)
		numbers = numbers[n:]
	}
	return strings.Join(parts, ", ")
}
