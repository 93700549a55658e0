package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"gostack/internal/explain"
	"gostack/internal/procfs"
	"gostack/internal/profile"
	"gostack/stack"
)

// A view is what the flags say about which frames and stacks matter.
type view struct {
	own, focus, ignore *regexp.Regexp
	goroutines         []uint64
	brief              bool
	// threadMatched is set once --thread has matched some thread.
	threadMatched *atomic.Bool
}

// pattern sets a regular expression. Given again, it matches what either does.
func pattern(into **regexp.Regexp) func(string) error {
	return func(value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		compiled, err := regexp.Compile(value)
		if err == nil && *into != nil {
			compiled, err = regexp.Compile("(?:" + (*into).String() + ")|(?:" + value + ")")
		}
		*into = compiled
		return err
	}
}

func (v *view) addGoroutine(value string) error {
	id, err := strconv.ParseUint(value, 10, 64)
	if err != nil || id == 0 {
		return errors.New("want a goroutine's id; --goroutines says how all are shown")
	}
	v.goroutines = append(v.goroutines, id)
	return nil
}

// chosenThread returns the test of --thread, or nil if that was not given.
func (s *settings) chosenThread() func(tid int, name string) bool {
	if len(s.tids)+len(s.patterns) == 0 {
		return nil
	}
	if s.view.threadMatched == nil {
		s.view.threadMatched = &atomic.Bool{}
	}
	return func(tid int, name string) bool {
		chosen := slices.Contains(s.tids, tid) || slices.ContainsFunc(s.patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
		if chosen {
			s.view.threadMatched.Store(true)
		}
		return chosen
	}
}

// tryThreads tries --thread on the threads that some processes have now, until
// one matches. A profile that samples only running threads never sees the others.
func (s *settings) tryThreads(pids []int) {
	chosen := s.chosenThread()
	if chosen == nil || len(pids) == 0 || s.view.threadMatched.Load() {
		return
	}
	if s.tree {
		pids = slices.Concat(pids, procfs.Descendants(pids...))
	}
	for _, pid := range pids {
		tids, _ := procfs.Root.Numbers(procfs.Path(pid, "task")) // It has exited.
		for _, tid := range tids {
			stat, err := procfs.Root.Stat(procfs.Path(pid, "task/"+strconv.Itoa(tid)+"/stat"))
			if err == nil && chosen(tid, stat.Name) {
				return
			}
		}
	}
}

// selectors names the flags that were given to choose among stacks.
func (v *view) selectors() []string {
	var flags []string
	if len(v.goroutines) > 0 {
		flags = append(flags, "--goroutine")
	}
	if v.focus != nil {
		flags = append(flags, "--focus")
	}
	if v.ignore != nil {
		flags = append(flags, "--ignore")
	}
	return flags
}

func (v *view) nothingLeft() error { return nothingLeftBy(v.selectors()) }

func nothingLeftBy(flags []string) error {
	return fmt.Errorf("no stack is left by %s; run it without to see what there is", strings.Join(flags, " and "))
}

// narrow marks the user's own frames in a dump, and returns the part of it that
// the flags choose. A saved dump keeps its marks, unless --own is given or its
// frames may have got new names.
func (s *settings) narrow(dump *stack.Snapshot) (*stack.Snapshot, error) {
	v := &s.view
	mayHaveNewNames := s.debuginfod || s.search.Sysroot != nil || len(s.search.DebugDirs) > 0
	if v.own != nil || mayHaveNewNames || !explain.Marked(dump) {
		explain.Mark(dump, v.own)
	}
	if v.own != nil && len(dump.Processes) > 0 && !explain.Marked(dump) {
		say("--own matches no frame")
	}
	if len(v.selectors()) == 0 || len(dump.Processes) == 0 {
		return dump, nil
	}
	selection := explain.Selection{Filter: explain.NewFilter(v.focus, v.ignore), Goroutines: v.goroutines, Thread: s.chosenThread()}
	chosen := selection.Apply(dump)
	if len(chosen.Processes) == 0 {
		return nil, v.nothingLeft()
	}
	return chosen, nil
}

// narrowOrWhole is narrow for the dump of a job, which may be the only one that
// there will ever be.
func (s *settings) narrowOrWhole(dump *stack.Snapshot) *stack.Snapshot {
	chosen, err := s.narrow(dump)
	if err != nil {
		say("no stack is left by " + strings.Join(s.view.selectors(), " and ") + ", so all are shown")
		return dump
	}
	return chosen
}

// show writes the chosen part of a dump, and then any hint, where it will be seen.
func (s *settings) show(to *destination, dump *stack.Snapshot) error {
	chosen, err := s.narrow(dump)
	if err != nil {
		return err
	}
	if err := to.writeSnapshots(chosen); err != nil {
		return err
	}
	s.hintFor(chosen)
	return nil
}

// hintFor says how to get the names that would change a dump's summary.
func (s *settings) hintFor(dump *stack.Snapshot) {
	if explain.LacksNames(dump) {
		s.hint(explain.Summarize(dump).Unnamed())
	}
}

// hint says in one line how to get the names that some modules lack.
func (s *settings) hint(modules []string) {
	if len(modules) == 0 {
		return
	}
	const mostNamed = 3
	subject := strings.Join(modules[:min(len(modules), mostNamed)], ", ")
	if more := len(modules) - mostNamed; more > 0 {
		subject += fmt.Sprintf(" and %d more", more)
	}
	advice := "install the debug symbols (a -dbgsym, -dbg or -debuginfo package), or use --debug-dir or --debuginfod"
	if s.debuginfod {
		advice = "no debuginfod server has the debug symbols; install them, or use --debug-dir"
	}
	say(subject + ": some frames have no name; " + advice)
}

// A sieve applies the view to the records of profiles.
type sieve struct {
	*settings
	filter *profile.Filter
	// unnamed has the modules with frames that lack a name, but for the C library and the like.
	unnamed []string
}

func (s *settings) newSieve() *sieve {
	result := &sieve{settings: s}
	if s.view.focus != nil || s.view.ignore != nil {
		result.filter = profile.NewFilter(explain.NewFilter(s.view.focus, s.view.ignore))
	}
	return result
}

// before returns a function that hands emit each record, less what the flags leave out.
func (s *sieve) before(emit func(*stack.Record)) func(*stack.Record) {
	return func(r *stack.Record) {
		if r.Location != nil {
			s.noteUnnamed(r.Location.Frames)
		}
		if s.filter != nil {
			r = s.filter.Apply(r)
		}
		emit(r)
	}
}

func (s *sieve) noteUnnamed(frames []stack.Frame) {
	for i := range frames {
		f := &frames[i]
		if f.Function == "" && f.Module != "" && !explain.IsRuntimeLibrary(f.Module) && !slices.Contains(s.unnamed, f.Module) {
			s.unnamed = append(s.unnamed, f.Module)
		}
	}
}

// finish gives the hint for a profile that has been taken, or the error for a
// selection that matched nothing in it.
func (s *sieve) finish() error {
	switch {
	case s.chosenThread() != nil && !s.view.threadMatched.Load():
		return errors.New("no thread matches --thread; a dump shows their ids and names")
	case s.filter != nil && s.filter.Kept == 0 && s.filter.Dropped > 0:
		return s.view.nothingLeft()
	}
	s.hint(s.unnamed)
	return nil
}
