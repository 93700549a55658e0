package trigger

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"gostack/internal/procfs"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

// An incident is saved once its condition has been over for aftermath, or
// LongestFollowUp after it was noticed.
const (
	aftermath       = 500 * time.Millisecond
	LongestFollowUp = 3 * time.Second
)

// Options say what to watch for.
type Options struct {
	Conditions []Condition
	// Keep is how much a file has from before its incident.
	Keep time.Duration
	// Period is the mean time between ticks.
	Period time.Duration
	// Own is as for explain.Mark.
	Own *regexp.Regexp
	// Targets are the processes that the user chose. With AtExit, the exit of one is an incident.
	Targets []int
	AtExit  bool
	// Dump dumps all targets, and Look their blocked threads. Either may return nil.
	Dump, Look func() *stack.Snapshot
}

// A finding is a condition that holds, or held, for one subject.
type finding struct {
	Condition
	subject *stack.Party
	value   uint64
	stall   *stack.Stall
	// proof is the look that found a deadlock.
	proof *stack.Snapshot

	began, ended time.Duration
	over         bool
}

func (f *finding) end(at time.Duration) {
	f.over = true
	f.ended = at
}

// An episode is an incident that has not been saved yet.
type episode struct {
	*finding
	dump *stack.Snapshot
	also []stack.Cause
}

// A Watch follows one profile. All its times count from that profile's start.
type Watch struct {
	Options
	history *history.History
	stalls  []*stalls
	levels  []*level
	// verdicts is nil unless deadlock is a condition.
	verdicts *Verdicts
	// targets are those that have not exited, by their process id.
	targets   map[int]procfs.Stat
	levelsDue time.Duration

	// fresh has the findings since the last Update, and holding the earlier ones that are not over.
	fresh, holding []*finding
	open           *episode
}

// NewWatch returns a watch on a history. The caller must give it each tick, with See.
func NewWatch(h *history.History, options Options) *Watch {
	w := &Watch{Options: options, history: h, targets: map[int]procfs.Stat{}}
	for _, c := range options.Conditions {
		switch c.Cause {
		case stack.CauseStall:
			w.stalls = append(w.stalls, newStalls(c, &options, w.find))
		case stack.CauseDeadlock:
			w.verdicts = NewVerdicts()
		default:
			w.levels = append(w.levels, newLevel(c, w.find))
		}
	}
	for _, pid := range options.Targets {
		w.targets[pid], _ = procfs.Root.Stat(procfs.Path(pid, "stat")) // The first Update finds that it has gone.
	}
	return w
}

func (w *Watch) find(f *finding) { w.fresh = append(w.fresh, f) }

// See takes the samples of a tick.
func (w *Watch) See(at time.Duration, looks []history.Look) {
	for _, s := range w.stalls {
		s.see(at, looks)
	}
	for _, l := range w.levels {
		l.see(at, looks)
	}
	if w.verdicts != nil {
		w.verdicts.See(at, looks)
	}
}

// Request starts an episode for a cause that is no condition.
func (w *Watch) Request(cause stack.Cause, now time.Duration) {
	w.find(&finding{Condition: Condition{Cause: cause}, over: true, ended: now})
}

// Update takes a dump if an episode has begun, and returns an incident once it
// is time to save it.
func (w *Watch) Update(now time.Duration) *stack.Incident {
	if now >= w.levelsDue {
		w.levelsDue = now + levelPeriod
		w.readProcesses(now)
	}
	w.lookForDeadlock(now)
	w.admitFresh(now)
	e := w.open
	if e == nil || now < e.began+LongestFollowUp && (!e.over || now < e.ended+aftermath) {
		return nil
	}
	return w.close()
}

// Finish returns the incident, if any, that the end of the profile cuts short.
// allExited says that the sampler has seen the last target go, which /proc may not show yet.
func (w *Watch) Finish(now time.Duration, allExited bool) *stack.Incident {
	// A service manager ends the recorder moments after its target has died.
	w.readTargets(now)
	if allExited {
		for _, pid := range w.Living() {
			w.exited(pid, now)
		}
	}
	w.admitFresh(now)
	if w.open == nil {
		return nil
	}
	return w.close()
}

// readTargets notices exits, and returns the stat of each target that lives.
func (w *Watch) readTargets(now time.Duration) map[int]procfs.Stat {
	stats := map[int]procfs.Stat{}
	for pid, was := range w.targets {
		stat, err := procfs.Root.Stat(procfs.Path(pid, "stat"))
		switch {
		case procfs.Gone(err), err == nil && (stat.ProcessDead() || stat.Threads == 1 && stat.Exiting() || stat.StartTime != was.StartTime):
			w.exited(pid, now)
		case err == nil:
			w.targets[pid] = stat
			stats[pid] = stat
		}
	}
	return stats
}

// readProcesses notices exits, and reads the figures that have limits.
func (w *Watch) readProcesses(now time.Duration) {
	stats := w.readTargets(now)
	if len(w.levels) == 0 {
		return
	}
	for _, p := range w.history.Processes() {
		if _, known := stats[p.PID]; known {
			continue
		}
		if stat, err := procfs.Root.Stat(procfs.Path(p.PID, "stat")); err == nil && !stat.ProcessDead() {
			stats[p.PID] = stat
		}
	}
	for _, l := range w.levels {
		l.read(now, stats)
	}
}

// Living returns the targets that have not been seen to exit.
func (w *Watch) Living() []int { return slices.Sorted(maps.Keys(w.targets)) }

// Pending reports whether an incident has yet to be returned.
func (w *Watch) Pending() bool { return w.open != nil || len(w.fresh) > 0 }

func (w *Watch) exited(pid int, now time.Duration) {
	subject := &stack.Party{PID: pid, Process: w.targets[pid].Name}
	if w.AtExit {
		w.find(&finding{Condition: Condition{Cause: stack.CauseExit}, subject: subject, over: true, ended: now})
	}
	delete(w.targets, pid)
}

func (w *Watch) lookForDeadlock(now time.Duration) {
	if w.verdicts == nil {
		return
	}
	if dump, party := w.verdicts.Look(now, w.Look); party != nil {
		c := Condition{Cause: stack.CauseDeadlock, Text: string(stack.CauseDeadlock)}
		w.find(&finding{Condition: c, subject: party, proof: dump, over: true, ended: now})
	}
}

// admitFresh makes each new finding part of an episode.
func (w *Watch) admitFresh(now time.Duration) {
	w.holding = slices.DeleteFunc(w.holding, func(f *finding) bool { return f.over })
	for _, f := range w.fresh {
		f.began = now
		switch e := w.open; {
		case e != nil:
			if f.Cause != e.Cause && !slices.Contains(e.also, f.Cause) {
				e.also = append(e.also, f.Cause)
			}
		case !slices.ContainsFunc(w.holding, func(earlier *finding) bool { return w.continues(f, earlier) }):
			w.open = &episode{finding: f, dump: w.dumpFor(f)}
		}
		w.holding = append(w.holding, f)
	}
	w.fresh = nil
}

// dumpFor returns a dump of this moment, unless that has lost the deadlock that it is for.
func (w *Watch) dumpFor(f *finding) *stack.Snapshot {
	dump := w.Dump()
	if f.proof != nil && (dump == nil || len(dump.Deadlocks)+len(dump.LikelyDeadlocks) == 0) {
		return f.proof
	}
	return dump
}

// continues reports whether a finding belongs to the episode of an earlier one
// that still holds, as when threads pile up behind a lock. A thread that is stuck
// for good must not hide the stalls of others for ever, though.
func (w *Watch) continues(f, earlier *finding) bool {
	if earlier.over || f.Text != earlier.Text {
		return false
	}
	return f.began-earlier.began < w.Keep || f.stall != nil && samePlace(f.stall.Place, earlier.stall.Place)
}

func samePlace(a, b *stack.Frame) bool {
	return a.Function == b.Function && a.Module == b.Module && a.Offset == b.Offset
}

func (w *Watch) close() *stack.Incident {
	e := w.open
	w.open = nil
	return &stack.Incident{
		Cause: e.Cause, Condition: e.Text, AtUS: e.began.Microseconds(),
		Subject: e.subject, Value: e.value, Stall: e.stall, Also: e.also, Dump: e.dump,
	}
}
