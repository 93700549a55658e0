package output

import (
	"slices"
	"strconv"
	"strings"

	"gostack/internal/explain"
	"gostack/stack"
)

// A pageThread is a thread, or the tasks that were started with one function.
type pageThread struct {
	// Name says all about it. The timeline has room only for ID, which tells it
	// from any other with its Label, and for some of that.
	Name  string `json:"name"`
	ID    string `json:"id"`
	Label string `json:"label"`
	// Kind is shared by the threads of a pool, for the filter.
	Kind  string `json:"kind"`
	CPU   bool   `json:"cpu,omitempty"`
	Tasks bool   `json:"tasks,omitempty"`
}

// pageLanes gives each total its pageThread.
type pageLanes struct {
	profile *stack.Profile
	reading *explain.Reading
	threads []pageThread
	byKey   map[laneKey]int
	// namesakes counts the threads with an ID and a label. A thread has two tracks after an exec.
	namesakes map[[2]string]int
}

type laneKey struct {
	track int
	entry string
}

func newPageLanes(p *stack.Profile) *pageLanes {
	return &pageLanes{profile: p, reading: explain.Read(p), threads: []pageThread{}, byKey: map[laneKey]int{}, namesakes: map[[2]string]int{}}
}

func (l *pageLanes) of(total *stack.Total) int {
	track := l.profile.Threads[total.Thread-1]
	key := laneKey{track: total.Thread}
	if track.Goroutines {
		key.entry = l.entry(total)
	}
	index, known := l.byKey[key]
	if !known {
		index = len(l.threads)
		l.byKey[key] = index
		l.threads = append(l.threads, l.describe(track, key.entry))
	}
	return index
}

func (l *pageLanes) entry(total *stack.Total) string {
	f := l.reading.Place(total.Stack).Entry
	switch {
	case f == nil:
		return endName(stack.NotCaptured)
	case l.reading.Idle(total):
		return idleName
	}
	return Escape(unmarkedName(f))
}

func (l *pageLanes) describe(track *stack.Sampled, entry string) pageThread {
	source := track.Of.Source
	t := pageThread{
		Name: threadName(track), Label: Escape(track.Name), Kind: Escape(strings.TrimRight(track.Name, "0123456789")),
		CPU: source.Mode == stack.CPU, Tasks: track.Goroutines,
	}
	switch {
	case track.Goroutines:
		t.Name = entry + ": " + t.Name
		t.Label = entry
		if len(source.Processes) > 1 {
			t.ID = strconv.Itoa(track.Of.PID)
		}
	case track.TID != 0:
		t.ID = strconv.Itoa(track.TID)
	}
	if len(source.Processes) > 1 && !track.Goroutines {
		t.Name += " of " + processName(track.Of)
	}
	if len(l.profile.Sources) > 1 {
		number := strconv.Itoa(slices.Index(l.profile.Sources, source) + 1)
		t.ID = number + ":" + t.ID
		t.Name += " on " + Escape(source.Host) + ", in result " + number
	}
	l.namesakes[[2]string{t.ID, t.Label}]++
	if n := l.namesakes[[2]string{t.ID, t.Label}]; n > 1 {
		t.ID += "#" + strconv.Itoa(n)
		t.Name += ", #" + strconv.Itoa(n)
	}
	return t
}
