package output

import (
	"strconv"
	"strings"

	"gostack/stack"
)

func countTasks(process *stack.Process) int {
	total := 0
	for _, g := range process.Tasks {
		total += len(g.IDs)
	}
	return total
}

// tasks writes a group of tasks as one of goroutines is written.
func (p *printer) tasks(g *stack.TaskGroup, pid int) {
	facts := Escape(g.State)
	if g.TID != 0 {
		facts += ", on LWP " + strconv.Itoa(g.TID)
	}
	title := "Task "
	if len(g.IDs) > 1 {
		title = "Tasks "
	}
	p.line(p.paint(bold, title+taskNames(g)), " [", facts, "]:")
	p.taskWait(g.Wait, pid)
	p.taskStack(g.Frames, g.End, g.Note)
}

// taskWait writes what some goroutines or tasks of a process wait for. w may be nil.
func (p *printer) taskWait(w *stack.Wait, pid int) {
	if w == nil {
		return
	}
	p.note(Escape("waiting for " + WaitObject(w, pid) + timeoutText(w)))
	for i := range w.Among {
		p.note("    ", Escape("one is "+WaitObject(&w.Among[i], pid)))
	}
}

// taskStack writes the stack of some goroutines or tasks, or says why there is none.
func (p *printer) taskStack(frames []stack.Frame, end stack.End, note string) {
	if end == stack.NotCaptured {
		p.note(p.paint(yellow, "not captured: "+Escape(note)))
		return
	}
	if note != "" {
		p.note(p.paint(yellow, Escape(note)))
	}
	p.frames("    ", 0, frames)
	p.end(end)
}

// mostListed is how many members of a group are listed by name or id.
const mostListed = 3

// taskNames lists the first few tasks of a group. One without a name has its id.
func taskNames(g *stack.TaskGroup) string {
	var names []string
	for i, id := range g.IDs[:min(len(g.IDs), mostListed)] {
		if i < len(g.Names) && g.Names[i] != "" {
			names = append(names, quote(g.Names[i]))
		} else {
			names = append(names, strconv.FormatUint(id, 10))
		}
	}
	return someOf(names, len(g.IDs))
}

// someOf lists the first names of a larger number, as "a, b and 5 more".
func someOf(names []string, total int) string {
	if total > len(names) {
		names = append(names, strconv.Itoa(total-len(names))+" more")
	}
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// virtualText says which virtual thread a thread carries, and how it is known among the tasks.
func virtualText(v *stack.VirtualThread) string {
	text := "it carries a virtual thread, task " + strconv.FormatUint(v.ID, 10)
	if v.Name != "" {
		text += " " + quote(v.Name)
	}
	return text
}
