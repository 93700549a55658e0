package sampler

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/source/gauges"
	"gostack/stack"
)

const (
	gaugePeriod        = 250 * time.Millisecond
	counterDescriptors = 2
)

func (s *Sampler) startCounter(t *thread) {
	if !s.Sample.Counters || s.noCounters {
		return
	}
	if s.descriptors < counterDescriptors {
		s.note("no counters for later threads: too many open files; raise ulimit -n")
		s.noCounters = true
		return
	}
	var err error
	if t.counter, err = gauges.OpenCounter(t.tid); err == nil {
		s.descriptors -= counterDescriptors
	} else if !errors.Is(err, unix.ESRCH) {
		s.note(err.Error())
		s.noCounters = true
	}
}

// readGauges records what --sample asks for, if that is due. A thread's
// figures are left out while it has not run.
func (s *Sampler) readGauges(final bool) {
	start := time.Now()
	if !final && start.Before(s.gaugesDue) {
		return
	}
	add := func(g stack.Gauges) {
		g.AtUS = s.clock.elapsed().Microseconds()
		s.record(&stack.Record{Gauges: &g})
	}
	if s.Sample.System {
		add(stack.Gauges{System: gauges.System()})
	}
	for _, p := range s.processes {
		var g stack.Gauges
		if s.Sample.Memory {
			g.Memory = gauges.Memory(p.Dir)
		}
		if s.Sample.Task {
			g.Task = gauges.Task(p.Dir)
		}
		if g.Memory != nil || g.Task != nil {
			g.Process = p.announce()
			add(g)
		}
		for _, t := range p.threads {
			if t.track == 0 || t.gauged == t.times && !final {
				continue
			}
			g := stack.Gauges{Thread: t.track, Counters: t.counter.Read()}
			if t.gauged = t.times; s.Sample.Sched {
				g.Sched = gauges.Sched(p.Tasks, t.tid)
			}
			if g.Sched != nil || g.Counters != nil {
				add(g)
			}
		}
	}
	s.gaugesDue = start.Add(max(gaugePeriod, searchShare*time.Since(start)))
}
