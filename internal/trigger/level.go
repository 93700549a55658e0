package trigger

import (
	"maps"
	"time"

	"gostack/internal/procfs"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

const (
	// levelPeriod is the time between two readings of /proc, and cpuSpan what a share of a CPU is of.
	levelPeriod = 250 * time.Millisecond
	cpuSpan     = time.Second
	// calmTime is how long a figure must stay under its limit for an episode to be over.
	calmTime = 5 * time.Second
)

// A level watches one figure of each process for its limit.
type level struct {
	Condition
	found  func(*finding)
	levels map[int]*processLevel
}

type processLevel struct {
	// over is when the figure was last at its limit, and finding is set until the episode ends.
	over    time.Duration
	finding *finding
	// used has the readings of its CPU time that cover the last cpuSpan.
	used []cpuReading
}

type cpuReading struct{ at, used time.Duration }

func newLevel(c Condition, found func(*finding)) *level {
	return &level{Condition: c, found: found, levels: map[int]*processLevel{}}
}

// see counts goroutines, at the ticks at which they were read.
func (w *level) see(at time.Duration, looks []history.Look) {
	if w.Cause != stack.CauseGoroutines {
		return
	}
	counts := map[*stack.Program]uint64{}
	for i := range looks {
		if look := &looks[i]; look.Goroutines > 0 && len(look.IDs) > 0 {
			counts[look.Thread.Of] += uint64(look.Goroutines)
		}
	}
	for i := range looks {
		if look := &looks[i]; look.InGoroutine && counts[look.Thread.Of] > 0 {
			counts[look.Thread.Of]++
		}
	}
	for p, count := range counts {
		w.compare(at, p.PID, p.Name, count)
	}
}

// read takes the figures that /proc has, from the stat files of all processes.
func (w *level) read(at time.Duration, stats map[int]procfs.Stat) {
	for pid, stat := range stats {
		switch w.Cause {
		case stack.CauseCPU:
			used := time.Duration(stat.UserTime+stat.SystemTime) * procfs.TickMS * time.Millisecond
			w.compare(at, pid, stat.Name, w.of(pid).cpuPercent(cpuReading{at, used}))
		case stack.CauseRSS:
			w.compare(at, pid, stat.Name, procfs.Fields(procfs.Root.Text(procfs.Path(pid, "status"))).Number("VmRSS")<<10)
		case stack.CauseThreads:
			w.compare(at, pid, stat.Name, uint64(stat.Threads))
		}
	}
	maps.DeleteFunc(w.levels, func(pid int, p *processLevel) bool {
		_, living := stats[pid]
		if !living && p.finding != nil {
			p.finding.end(at)
		}
		return !living
	})
}

func (w *level) of(pid int) *processLevel {
	if w.levels[pid] == nil {
		w.levels[pid] = &processLevel{}
	}
	return w.levels[pid]
}

func (w *level) compare(at time.Duration, pid int, name string, value uint64) {
	p := w.of(pid)
	if value >= w.Limit {
		p.over = at
	}
	switch {
	case value >= w.Limit && p.finding == nil:
		p.finding = &finding{Condition: w.Condition, subject: &stack.Party{PID: pid, Process: name}, value: value}
		w.found(p.finding)
	case p.finding != nil && at-p.over >= calmTime:
		p.finding.end(p.over)
		p.finding = nil
	}
}

// cpuPercent takes a reading, and returns 0 until there are those of a whole span.
func (p *processLevel) cpuPercent(now cpuReading) uint64 {
	p.used = append(p.used, now)
	for len(p.used) > 1 && now.at-p.used[1].at >= cpuSpan {
		p.used = p.used[1:]
	}
	then := p.used[0]
	if now.at-then.at < cpuSpan || now.used < then.used {
		return 0
	}
	return uint64(100 * (now.used - then.used) / (now.at - then.at))
}
