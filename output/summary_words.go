package output

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"gostack/internal/explain"
	"gostack/stack"
)

// The most characters that each part of a line of the summary takes.
const (
	longestName    = 100
	longestCommand = 60
	longestWait    = 300
)

// A naming words the lines of a summary. All that it returns is escaped.
type naming struct {
	// home is the process that needs no mention, or 0.
	home int
}

func namingFor(s *stack.Snapshot) naming {
	if len(s.Processes) == 1 {
		return naming{home: s.Processes[0].PID}
	}
	return naming{}
}

// sentence says who a group is, where it is, and what it does there.
func (n naming) sentence(g *explain.Group) string { return n.subject(g) + " " + predicate(g) }

func (n naming) subject(g *explain.Group) string { return n.who(g) + situation(g) }

// situation says where a group is. It is empty, or starts with a space.
func situation(g *explain.Group) string {
	var text string
	if g.Test != "" {
		text += " in test " + shortName(g.Test)
	}
	if g.Place.Frame != nil && !g.Bystander && g.Loop != explain.LoopIdle {
		text += whereabouts(&g.Place)
	}
	depth := strconv.Itoa(g.Depth)
	switch {
	case g.Depth == 0 || g.Bystander:
	case g.DepthsDiffer:
		text += " (recursive, the deepest with " + depth + " frames)"
	case g.End == stack.Complete:
		text += " (recursive, " + depth + " frames)"
	default:
		text += " (recursive, over " + depth + " frames)"
	}
	if creator := g.Creator(); creator != nil {
		text += " from " + placeText(creator)
	}
	return text
}

func whereabouts(place *explain.Place) string {
	text := " at "
	if place.Under {
		text = " under "
	}
	text += placeText(place.Frame)
	for _, f := range []*stack.Frame{place.Wrapper, place.Caller} {
		if f != nil {
			text += " under " + placeText(f)
		}
	}
	return text
}

func (n naming) who(g *explain.Group) string {
	p := g.Process
	wholeProcess := g.Thread != nil && len(g.IDs) == 0 && len(p.Threads) == 1 && p.AllThreads <= 1
	switch {
	case g.Processes > 1 && wholeProcess && g.Members == g.Processes:
		return strconv.Itoa(g.Processes) + " processes " + shortQuote(p.Name)
	case g.Processes > 1:
		return strconv.Itoa(g.Processes) + " processes " + shortQuote(p.Name) + ": " + members(g)
	case p.PID == n.home:
		return members(g)
	case wholeProcess:
		return processLabel(p) + shortCommand(p)
	}
	return processLabel(p) + ": " + members(g)
}

func members(g *explain.Group) string {
	var text string
	switch {
	case g.Members != 1:
		var census explain.Census
		census.Add(g.Actor, g.Members)
		text = censusText(census)
	case g.Goroutine != nil:
		text = "goroutine " + strconv.FormatUint(g.IDs[0], 10)
	case g.Task != nil:
		return taskName(g.Actor)
	default:
		text = "LWP " + strconv.Itoa(g.Thread.TID)
	}
	if g.Name != "" {
		text += " " + shortQuote(g.Name)
	}
	return text
}

// taskName has the id, by which holders are named, and any name.
func taskName(a *explain.Actor) string {
	id := strconv.FormatUint(a.IDs[0], 10)
	if name := memberName(a, a.IDs[0]); name != id {
		return "task " + id + " " + name
	}
	return "task " + id
}

func processLabel(p *stack.Process) string { return strconv.Itoa(p.PID) + " " + shortQuote(p.Name) }

func shortQuote(name string) string { return quote(clip(name, longestCommand)) }

// shortCommand returns the start of a command line in brackets, if it says more than the name.
func shortCommand(p *stack.Process) string {
	if len(p.Args) == 0 {
		return ""
	}
	// A server may have replaced its arguments with one line of status, and a shell has a script in one.
	words := strings.Fields(strings.Join(p.Args, " "))
	if len(words) > 0 && !strings.Contains(p.Args[0], " ") {
		words[0] = path.Base(words[0])
	}
	command := strings.Join(words, " ")
	if len(command) > longestCommand {
		command = strings.Join(withoutDirectories(words), " ")
	}
	if command == p.Name || command == "" {
		return ""
	}
	return " (" + Escape(clip(command, longestCommand)) + ")"
}

// withoutDirectories keeps only the last part of each word that is a whole path.
func withoutDirectories(words []string) []string {
	var short []string
	for _, word := range words {
		if path.IsAbs(word) && path.Dir(word) != "/" {
			word = ".../" + path.Base(word)
		}
		short = append(short, word)
	}
	return short
}

func placeText(f *stack.Frame) string {
	name := f.Function
	if strings.HasSuffix(f.File, ".go") {
		// The package's name is enough beside the file's.
		generic, _, _ := strings.Cut(name, "[")
		name = name[strings.LastIndex(generic, "/")+1:]
	}
	name = shortName(name)
	var where []string
	switch {
	case f.Function == "" && f.Module == "":
		name = f.PC.String()
	case f.Function == "":
		name = baseName(f.Module) + "+" + f.Offset.String()
	case f.File != "" && lineless(f):
		where = append(where, baseName(f.File))
	case f.File != "":
		where = append(where, baseName(f.File)+":"+strconv.Itoa(f.Line))
	case isSharedLibrary(f.Module):
		where = append(where, baseName(f.Module))
	}
	if guessed(f) {
		where = append(where, "guessed")
	}
	if len(where) == 0 {
		return name
	}
	return name + " (" + strings.Join(where, ", ") + ")"
}

func isSharedLibrary(module string) bool { return strings.Contains(path.Base(module), ".so") }

func baseName(file string) string { return Escape(clip(path.Base(file), longestCommand)) }

// predicate says what a group does.
func predicate(g *explain.Group) string {
	is, waits := "is", "waits"
	if g.Members != 1 {
		is, waits = "are", "wait"
	}
	state := Escape(clip(g.State, longestCommand))
	object := objectText(g)
	var text string
	switch ofRuntime := g.Thread == nil; {
	case g.Running():
		text = is + " " + state + matchingText(g)
	case g.State == "sleeping" && g.InAtomicsWait():
		text = waits + " in Atomics.wait"
	case g.State == "sleeping" && g.ChildCall() != "":
		text = waits + " in " + shortName(g.ChildCall()) + " for " + cmp.Or(object, "a child")
	case g.State == "exited" && g.Members == 1:
		text = "has exited"
	case ofRuntime && object == "":
		text = waits + " in [" + state + "]"
	case ofRuntime && state != "":
		text = waits + " in [" + state + "] for " + object
	case g.State != "sleeping" && g.State != "" && object == "":
		text = is + " " + state + inCall(g)
	case g.State != "sleeping" && g.State != "":
		text = is + " " + state + inCall(g) + ", on " + object
	case object == "":
		text = waits + cmp.Or(inCall(g), " in the kernel")
	// Of a bare futex, such as a future has, only the call tells what it is for.
	case g.Wait.Kind == stack.WaitWord && g.Wait.Variable == "" && g.Place.Called != nil:
		text = waits + " in " + shortName(g.Place.Called.Function)
	default:
		text = waits + " for " + object
	}
	if g.Wait != nil {
		text += timeoutText(g.Wait)
	}
	if g.Thread != nil && g.Thread.Watch != nil {
		text += " (" + Escape(clip(string(g.Thread.Watch.Progress), longestCommand)) + ")"
	} else if g.Goroutine != nil && g.Goroutine.Watch != nil && g.Goroutine.Watch.Progress != "" && g.Members == len(g.IDs) {
		text += " (" + Escape(clip(string(g.Goroutine.Watch.Progress), longestCommand)) + ")"
	}
	text += loopText(g)
	if g.End == stack.NotCaptured && g.State != "exited" {
		text += "; not captured"
	}
	return text
}

func inCall(g *explain.Group) string {
	if g.Wait == nil || g.Wait.Syscall == "" {
		return ""
	}
	return " in " + Escape(clip(g.Wait.Syscall, longestCommand))
}

// objectText words what a group waits for, or returns "".
func objectText(g *explain.Group) string {
	if g.Wait == nil {
		return ""
	}
	text := Escape(WaitObject(g.Wait, g.Process.PID))
	// A poll of one descriptor is a wait for that one.
	if set := watchingSummary(g.Wait, g.Process.PID); set != "" && (g.Wait.Kind == stack.WaitEpoll || len(g.Wait.Watching) > 1) {
		text = "events on " + set
	}
	switch {
	case g.Members == 1 && g.HoldsItsLock():
		text = Escape(resourceText(&g.Wait.Resource) + holderLink(g.Wait.Kind, g.Wait.Holders[0].Probable) + "itself")
	case text == "" || g.Objects <= 1 || g.Wait.Objects > 1:
	default:
		text = severalObjects(g, text)
	}
	return clip(text, longestWait)
}

var pluralNouns = map[stack.WaitKind]string{
	stack.WaitMutex: "mutexes", stack.WaitCondition: "condition variables", stack.WaitRWLock: "read-write locks",
	stack.WaitSemaphore: "semaphores", stack.WaitBarrier: "barriers", stack.WaitLock: "locks", stack.WaitWord: "futexes",
	stack.WaitSocket: "sockets", stack.WaitFile: "files", stack.WaitFileLock: "file locks",
	stack.WaitPipe: "pipes", stack.WaitPipeData: "pipes", stack.WaitPipeRoom: "pipes",
}

// severalObjects words the different things that a group waits for. first has
// the words for the first of them.
func severalObjects(g *explain.Group, first string) string {
	w := g.Wait
	kind := w.Kind
	if kind == stack.WaitPoll && len(w.Watching) == 1 {
		kind = w.Watching[0].Kind
	}
	objects := strconv.Itoa(g.Objects) + " " + pluralNouns[kind]
	switch {
	case g.Peer != "":
		return strconv.Itoa(g.Objects) + " sockets to " + Escape(g.Peer)
	case pluralNouns[kind] == "" || w.Type != "":
		return first + " (shown for the first; they wait for " + strconv.Itoa(g.Objects) + " different things)"
	case w.Address != 0 && w.Variable == "":
		// One address among several would say nothing.
		return objects
	}
	return objects + ", such as " + first
}

func censusText(c explain.Census) string {
	var parts []string
	if c.Threads > 0 {
		parts = append(parts, count(c.Threads, "thread"))
	}
	if c.Goroutines > 0 {
		parts = append(parts, count(c.Goroutines, "goroutine"))
	}
	if c.Tasks > 0 {
		parts = append(parts, count(c.Tasks, "task"))
	}
	return someOf(parts, len(parts))
}

// headcount words how many threads, goroutines and tasks some processes have in
// a dump, and out of how many if only some were chosen.
func headcount(processes ...*stack.Process) []string {
	var shown, all explain.Census
	for _, p := range processes {
		goroutines := 0
		for _, g := range p.Goroutines {
			goroutines += len(g.IDs)
		}
		shown.Threads += len(p.Threads)
		shown.Goroutines += goroutines
		shown.Tasks += countTasks(p)
		all.Threads += max(p.AllThreads, len(p.Threads))
		all.Goroutines += max(p.AllGoroutines, goroutines)
		all.Tasks += max(p.AllTasks, countTasks(p))
	}
	parts := []string{outOf(shown.Threads, all.Threads, "thread")}
	if all.Goroutines > 0 {
		parts = append(parts, outOf(shown.Goroutines, all.Goroutines, "goroutine"))
	}
	if all.Tasks > 0 {
		parts = append(parts, outOf(shown.Tasks, all.Tasks, "task"))
	}
	return parts
}

func outOf(shown, all int, noun string) string {
	if shown == all {
		return count(all, noun)
	}
	return strconv.Itoa(shown) + " of " + count(all, noun)
}
