// Package top is the live view: it makes a picture of the latest samples once a
// second, and shows that on a terminal or as plain text. It takes no sample and
// writes no file.
package top

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"gostack/internal/explain"
	"gostack/internal/procfs"
	"gostack/internal/sampler/history"
	"gostack/internal/source"
	"gostack/output"
	"gostack/stack"
)

const (
	// Period is the time between two pictures. The first comes sooner.
	Period       = time.Second
	firstPicture = 300 * time.Millisecond
	// span is how far back the hottest functions are counted.
	span = 5 * time.Second
)

// A Picture is the targets at one moment. It never changes, and all its text is escaped.
type Picture struct {
	header    stack.Header
	time      time.Time
	processes []*stack.Program
	verdicts  []string
	functions []function
	// busy is what the functions' counts are shares of.
	busy int64
	rows []*row
}

// A function has the running samples that were in it, and under it.
type function struct {
	name        string
	self, total int64
}

// A row is a thread, or the goroutines or tasks at one place.
type row struct {
	key rowKey
	// members is 0 for a thread.
	members int
	// cpu is a thread's share of one, since the picture before.
	cpu               float64
	name, place, wait string
	origin            explain.Origin
	sample            history.Sample
}

// A rowKey tells a row in the next picture.
type rowKey struct {
	pid, tid int
	// tasks is the name, place and state of those on no thread.
	tasks string
}

// A Camera makes the pictures of one profile.
type Camera struct {
	history *history.History
	own     *regexp.Regexp
	filter  *explain.Filter
	threads map[rowKey]*thread
	// tasks has the latest reading of each process's goroutines and tasks.
	tasks map[int]*reading
	// taken is the time of the last picture.
	taken time.Duration
	// Verdicts are shown until they are replaced.
	Verdicts []string
}

type thread struct {
	sample history.Sample
	seen   time.Duration
	// ran is its CPU time, which was read at some moment.
	ran  time.Duration
	read time.Time
}

type reading struct {
	at      time.Duration
	samples []history.Sample
}

// NewCamera returns one that must be given each tick of a history, with See.
// own is as for explain.Mark, and filter chooses among stacks.
func NewCamera(h *history.History, own *regexp.Regexp, filter *explain.Filter) *Camera {
	return &Camera{
		history: h, own: own, filter: filter,
		threads: map[rowKey]*thread{}, tasks: map[int]*reading{}, taken: firstPicture - Period,
	}
}

// See takes the samples of a tick.
func (c *Camera) See(at time.Duration, looks []history.Look) {
	for i := range looks {
		switch look := &looks[i]; {
		// A sample without a stack may have been passed over, and is taken once it has lasted.
		case look.Still && look.Stack.End != stack.NotCaptured:
		case look.Thread.Goroutines:
			c.seeTasks(at, look.Sample)
		default:
			c.seeThread(at, look.Sample)
		}
	}
}

func (c *Camera) seeThread(at time.Duration, s history.Sample) {
	key := rowKey{pid: s.Thread.Of.PID, tid: s.Thread.TID}
	t := c.threads[key]
	if t == nil {
		t = &thread{}
		t.readCPU(key)
		c.threads[key] = t
	}
	// An older stack says more than none.
	if s.Stack.End != stack.NotCaptured || t.sample.Stack == nil || at-t.seen > Period {
		t.sample = s
		t.seen = at
	}
}

func (c *Camera) seeTasks(at time.Duration, s history.Sample) {
	pid := s.Thread.Of.PID
	if c.tasks[pid] == nil || c.tasks[pid].at != at {
		c.tasks[pid] = &reading{at: at}
	}
	c.tasks[pid].samples = append(c.tasks[pid].samples, s)
}

// readCPU returns the thread's share of a CPU since the last call, and whether it still exists.
func (t *thread) readCPU(key rowKey) (share float64, exists bool) {
	line := procfs.Root.Text(procfs.Path(key.pid, "task/"+strconv.Itoa(key.tid)+"/stat"))
	stat, err := procfs.ParseStat([]byte(line))
	if err != nil || stat.Dead() {
		return 0, false
	}
	line = procfs.Root.Text(procfs.Path(key.pid, "task/"+strconv.Itoa(key.tid)+"/schedstat"))
	// Not every kernel keeps the finer count.
	ran := cmp.Or(time.Duration(procfs.ParseSchedstat([]byte(line)).RunNS), time.Duration(stat.UserTime+stat.SystemTime)*procfs.TickMS*time.Millisecond)
	now := time.Now()
	share = min(max(float64(ran-t.ran)/float64(now.Sub(t.read)), 0), 1)
	t.ran = ran
	t.read = now
	return share, true
}

// Take returns a picture if one is due, or else nil.
func (c *Camera) Take(now time.Duration) *Picture {
	// The first names may take a while.
	if now < c.taken+Period || len(c.threads) == 0 && now < span {
		return nil
	}
	return c.take(now)
}

// TakeLast returns a picture of the end of the profile, unless there has just been one.
func (c *Camera) TakeLast(now time.Duration) *Picture {
	if now < c.taken+Period/2 {
		return nil
	}
	return c.take(now)
}

func (c *Camera) take(now time.Duration) *Picture {
	c.taken = now
	p := &Picture{header: c.history.Header, time: time.Now(), verdicts: c.Verdicts}
	p.functions, p.busy = c.countFunctions(now)
	rows := c.threadRows(now)
	for pid, of := range rows {
		p.processes = append(p.processes, of[0].sample.Thread.Of)
		if tasks := c.tasks[pid]; tasks != nil {
			for _, s := range tasks.samples {
				of = append(of, &row{key: rowKey{pid: pid}, members: int(s.Goroutines), sample: s})
			}
		}
		p.rows = append(p.rows, c.describe(of)...)
	}
	slices.SortFunc(p.processes, func(a, b *stack.Program) int { return a.ID - b.ID })
	// A process may have no task left, which no sample says.
	maps.DeleteFunc(c.tasks, func(pid int, r *reading) bool { return rows[pid] == nil || now-r.at > span })
	return p
}

// threadRows returns the rows of each process, and forgets the threads that have gone.
func (c *Camera) threadRows(now time.Duration) map[int][]*row {
	rows := map[int][]*row{}
	for key, t := range c.threads {
		cpu, exists := t.readCPU(key)
		// Only in wall mode does a sample stand until the next.
		if !exists || c.history.Header.Mode != stack.Wall && now-t.seen > span {
			delete(c.threads, key)
			continue
		}
		rows[key.pid] = append(rows[key.pid], &row{key: key, cpu: cpu, sample: t.sample})
	}
	return rows
}

// describe gives the rows of one process their words. It drops those that the
// filter does, and merges those of tasks that read the same.
func (c *Camera) describe(rows []*row) []*row {
	index := map[*history.Stack]int{}
	var stacks [][]stack.Frame
	for _, r := range rows {
		if _, known := index[r.sample.Stack]; !known {
			index[r.sample.Stack] = len(stacks)
			stacks = append(stacks, r.sample.Stack.Frames())
		}
	}
	places := explain.Locate(stacks, c.own)
	byKey := map[rowKey]*row{}
	return slices.DeleteFunc(rows, func(r *row) bool {
		if c.filter.Match(stacks[index[r.sample.Stack]]) != explain.Wanted {
			return true
		}
		r.name = output.Escape(r.sample.Thread.Name)
		r.wait = output.Escape(waitOf(r.sample.Detail))
		if place := places[index[r.sample.Stack]]; place.Frame != nil {
			r.place = output.PlaceText(place.Frame)
			r.origin = place.Origin
		}
		if r.members == 0 {
			return false
		}
		r.key.tasks = r.name + "\n" + r.place + "\n" + r.wait
		first := byKey[r.key]
		if first == nil {
			byKey[r.key] = r
			return false
		}
		first.members += r.members
		return true
	})
}

func waitOf(d *history.Detail) string {
	object := cmp.Or(d.Wait, d.Syscall)
	switch {
	case object == "":
		return d.State
	case d.State == string(source.Sleeping):
		return object
	}
	return d.State + ": " + object
}

// countFunctions returns the functions of the running samples, and the count of all those.
func (c *Camera) countFunctions(now time.Duration) (_ []function, busy int64) {
	counts := map[*history.Stack]int64{}
	for s, weight := range c.history.Since(now - span) {
		if s.State == string(source.Running) && !s.Thread.Goroutines {
			counts[s.Stack] += weight
		}
	}
	functions := map[string]function{}
	for s, count := range counts {
		frames := s.Frames()
		if c.filter.Match(frames) != explain.Wanted {
			continue
		}
		busy += count
		// Recursion must not count twice.
		counted := map[string]bool{}
		for _, f := range worthCounting(frames) {
			name := output.FunctionText(&f)
			if counted[name] {
				continue
			}
			entry := functions[name]
			entry.name = name
			entry.total += count
			if len(counted) == 0 {
				entry.self += count
			}
			functions[name] = entry
			counted[name] = true
		}
	}
	return slices.Collect(maps.Values(functions)), busy
}

// worthCounting keeps only the frames of a script, where there are some, since an
// interpreter's own would always be the hottest. Otherwise it drops those that start every thread.
func worthCounting(frames []stack.Frame) []stack.Frame {
	if slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Language != "" }) {
		return slices.DeleteFunc(frames, func(f stack.Frame) bool { return f.Language == "" })
	}
	for len(frames) > 1 && startsThread(&frames[len(frames)-1]) {
		frames = frames[:len(frames)-1]
	}
	return frames
}

func startsThread(f *stack.Frame) bool {
	return explain.IsRuntimeLibrary(f.Module) || f.Function == "_start" || f.Function == "runtime.main"
}
