package explain

import (
	"regexp"
	"slices"

	"gostack/stack"
)

// A matcher tries a pattern on each distinct frame once.
type matcher struct {
	pattern *regexp.Regexp
	known   map[frameName]bool
}

func newMatcher(pattern *regexp.Regexp) *matcher {
	return &matcher{pattern: pattern, known: map[frameName]bool{}}
}

// frame reports whether the pattern matches a frame's function, file or module.
func (m *matcher) frame(f *stack.Frame) bool {
	name := nameOf(f)
	matches, known := m.known[name]
	if !known {
		matches = slices.ContainsFunc([]string{f.Function, f.File, f.Module}, func(text string) bool {
			return text != "" && m.pattern.MatchString(text)
		})
		m.known[name] = matches
	}
	return matches
}

// A Filter chooses stacks by their frames.
type Filter struct {
	focus, ignore *matcher
}

// NewFilter returns a filter that keeps the stacks with a frame that focus
// matches, unless they have one that ignore matches. Either may be nil.
func NewFilter(focus, ignore *regexp.Regexp) *Filter {
	f := &Filter{}
	if focus != nil {
		f.focus = newMatcher(focus)
	}
	if ignore != nil {
		f.ignore = newMatcher(ignore)
	}
	return f
}

// A Match is what a filter says of some frames. That of a whole stack is the
// greatest among those of its parts.
type Match int

// The outcomes of a filter. Only a stack that is Wanted is kept.
const (
	Unwanted Match = iota
	Wanted
	Ignored
)

// Match judges some frames.
func (f *Filter) Match(frames []stack.Frame) Match {
	switch {
	case f.ignore != nil && f.ignore.some(frames):
		return Ignored
	case f.focus == nil || f.focus.some(frames):
		return Wanted
	}
	return Unwanted
}

func (m *matcher) some(frames []stack.Frame) bool {
	for i := range frames {
		if m.frame(&frames[i]) {
			return true
		}
	}
	return false
}

// A Selection chooses among the threads, goroutines and tasks of a dump.
type Selection struct {
	*Filter
	// Goroutines, if there are any, are chosen with the threads that run them.
	// So are the threads that Thread accepts, unless it is nil, with what they run.
	Goroutines []uint64
	Thread     func(tid int, name string) bool
	// onlyThreads makes Thread choose even when there are no Goroutines.
	onlyThreads bool
}

// Apply returns a copy of a dump with only what is chosen, and without the
// processes of which nothing is. Verdicts stay, since they are about the whole.
func (s *Selection) Apply(dump *stack.Snapshot) *stack.Snapshot {
	chosen := *dump
	chosen.Processes = nil
	for _, p := range dump.Processes {
		if kept := s.process(p); len(kept.Threads)+len(kept.Goroutines)+len(kept.Tasks) > 0 {
			chosen.Processes = append(chosen.Processes, kept)
		}
	}
	return &chosen
}

// ChooseThreads returns a copy of a dump with only some threads, and the
// goroutines and tasks that are on them.
func ChooseThreads(dump *stack.Snapshot, wanted func(*stack.Thread) bool) *stack.Snapshot {
	tids := map[int]bool{}
	for _, p := range dump.Processes {
		for _, t := range p.Threads {
			tids[t.TID] = wanted(t)
		}
	}
	s := Selection{Filter: NewFilter(nil, nil), Thread: func(tid int, _ string) bool { return tids[tid] }, onlyThreads: true}
	return s.Apply(dump)
}

func (s *Selection) process(p *stack.Process) *stack.Process {
	byID := len(s.Goroutines) > 0 || s.onlyThreads
	kept := *p
	kept.Threads = []*stack.Thread{}
	kept.Goroutines = []*stack.Goroutine{}
	kept.Tasks = nil
	kept.AllThreads = max(p.AllThreads, len(p.Threads))
	goroutines := slices.Clone(s.Goroutines)
	tids := map[int]bool{}
	for _, t := range p.Threads {
		named := s.Thread != nil && s.Thread(t.TID, t.Name)
		if named {
			tids[t.TID] = true
			goroutines = append(goroutines, t.Goroutine)
		}
		if (!byID || named || slices.Contains(s.Goroutines, t.Goroutine)) && max(s.Match(t.Kernel), s.Match(t.Frames)) == Wanted {
			kept.Threads = append(kept.Threads, t)
		}
	}
	var all Census
	for _, g := range p.Goroutines {
		all.Goroutines += len(g.IDs)
		if byID {
			g = someGoroutines(g, goroutines)
		}
		if g != nil && s.Match(g.Frames) == Wanted {
			kept.Goroutines = append(kept.Goroutines, g)
		}
	}
	for _, g := range p.Tasks {
		all.Tasks += len(g.IDs)
		if (!byID || tids[g.TID]) && s.Match(g.Frames) == Wanted {
			kept.Tasks = append(kept.Tasks, g)
		}
	}
	kept.AllGoroutines = max(p.AllGoroutines, all.Goroutines)
	kept.AllTasks = max(p.AllTasks, all.Tasks)
	return &kept
}

// someGoroutines returns the part of a group that has some ids, or nil if none has.
func someGoroutines(g *stack.Goroutine, ids []uint64) *stack.Goroutine {
	unwanted := func(id uint64) bool { return !slices.Contains(ids, id) }
	if !slices.ContainsFunc(g.IDs, func(id uint64) bool { return !unwanted(id) }) {
		return nil
	}
	some := *g
	some.IDs = slices.DeleteFunc(slices.Clone(g.IDs), unwanted)
	some.Wait = waitOfSome(g.Wait, len(some.IDs))
	some.MoreLabels = nil
	for _, set := range g.MoreLabels {
		set.IDs = slices.DeleteFunc(slices.Clone(set.IDs), unwanted)
		if len(set.IDs) > 0 {
			some.MoreLabels = append(some.MoreLabels, set)
		}
	}
	if g.Watch != nil {
		some.Watch = &stack.GroupWatch{Progress: g.Watch.Progress}
		for _, part := range g.Watch.Parts {
			part.IDs = slices.DeleteFunc(slices.Clone(part.IDs), unwanted)
			if len(part.IDs) > 0 {
				some.Watch.Parts = append(some.Watch.Parts, part)
			}
		}
	}
	return &some
}
