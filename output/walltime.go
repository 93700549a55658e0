package output

import (
	"fmt"
	"slices"
	"strconv"

	"gostack/internal/explain"
	"gostack/stack"
)

const (
	mostPlaces = 10
	// idleName stands for the place of the threads and goroutines that a runtime keeps for itself.
	idleName = "[idle in the runtime]"
)

// isWall reports whether a profile has the time of waits in it.
func isWall(p *stack.Profile) bool {
	return slices.ContainsFunc(p.Sources, func(s *stack.Source) bool { return s.Mode == stack.Wall })
}

// A wallTime divides a wall profile into running and waiting. All waits end in
// the same few functions, so a wait is put down to its place, as in a summary.
type wallTime struct {
	profile *stack.Profile
	reading *explain.Reading
	// running has the count of each innermost function, and waiting that of each place.
	running, waiting map[string]int64
	// doing divides the count of each place by the way of waiting.
	doing map[string]map[string]int64
	// callers divides the count of each running function by its place.
	callers map[string]map[string]int64
}

func newWallTime(p *stack.Profile) *wallTime {
	w := &wallTime{
		profile: p, reading: explain.Read(p), running: map[string]int64{}, waiting: map[string]int64{},
		doing: map[string]map[string]int64{}, callers: map[string]map[string]int64{},
	}
	for i := range p.Totals {
		w.add(&p.Totals[i])
	}
	return w
}

func (w *wallTime) add(total *stack.Total) {
	place := endName(w.profile.Stacks[total.Stack-1].End)
	if f := w.reading.Place(total.Stack).Frame; f != nil {
		place = frameName(f)
	}
	if !w.profile.Runs(total) {
		if w.reading.Idle(total) {
			place = idleName
		}
		w.waiting[place] += total.Count
		addDetail(w.doing, place, activity(total), total.Count)
		return
	}
	innermost := place
	for f := range w.profile.Frames(total.Stack) {
		innermost = frameName(f)
		break
	}
	w.running[innermost] += total.Count
	addDetail(w.callers, innermost, place, total.Count)
}

func addDetail(counts map[string]map[string]int64, key, detail string, n int64) {
	if counts[key] == nil {
		counts[key] = map[string]int64{}
	}
	counts[key][detail] += n
}

func sumOf(counts map[string]int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// wallTables writes the running time and the waiting time, each as a whole of its own.
func (p *printer) wallTables(w *wallTime) {
	p.wallTable(w, "Running", w.running, func(name string) string {
		caller := heaviest(w.callers[name])[0]
		if caller == name || 2*w.callers[name][caller] <= w.running[name] {
			return ""
		}
		return "  (" + mostly(w.callers[name]) + "under " + shortName(caller) + ")"
	})
	p.wallTable(w, "Waiting", w.waiting, func(name string) string {
		if name == idleName {
			return ""
		}
		return "  (" + mostly(w.doing[name]) + clip(heaviest(w.doing[name])[0], longestName) + ")"
	})
}

// mostly qualifies the heaviest of some details, unless it is the only one.
func mostly(details map[string]int64) string {
	if len(details) == 1 {
		return ""
	}
	return "mostly "
}

func (p *printer) wallTable(w *wallTime, title string, counts map[string]int64, detail func(name string) string) {
	whole := sumOf(counts)
	if whole == 0 {
		p.line(p.paint(bold, title), ": no samples")
		p.line()
		return
	}
	p.line(p.paint(bold, title), " (", amount(w.profile, whole), ", ", shareOf(whole, sumOf(w.running)+sumOf(w.waiting)), " of all):")
	p.line("   samples   share  function")
	names := heaviest(counts)
	// Idle threads are never the answer, however many they are.
	if i := slices.Index(names, idleName); i >= 0 {
		names = slices.Delete(names, i, i+1)
		names = slices.Insert(names, min(len(names), mostPlaces-1), idleName)
	}
	for _, name := range names[:min(len(names), mostPlaces)] {
		p.line(fmt.Sprintf("%10d%8s  ", counts[name], shareOf(counts[name], whole)), p.paint(green, shortName(name)), detail(name))
	}
	if more := len(names) - mostPlaces; more > 0 {
		p.note("and ", strconv.Itoa(more), " more")
	}
	p.line()
}

// reassign gives the time of each wait to its place. That of idle runtimes goes to
// none. It drops the functions of runtimes and libraries that are left with
// no time, such as _start.
func (w *wallTime) reassign(functions []hotFunction) []hotFunction {
	self, wanted := map[string]int64{}, map[string]bool{}
	for _, counts := range []map[string]int64{w.running, w.waiting} {
		for name, n := range counts {
			self[Escape(name)] += n
		}
	}
	for _, l := range w.profile.Locations {
		for i := range l.Frames {
			if f := &l.Frames[i]; w.reading.Origin(f) >= explain.Program {
				wanted[Escape(frameName(f))] = true
			}
		}
	}
	for i := range functions {
		functions[i].self = self[functions[i].name]
	}
	return slices.DeleteFunc(functions, func(f hotFunction) bool { return f.self == 0 && !wanted[f.name] })
}
