package poll

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/sampler/recorder"
	"gostack/internal/source/gauges"
	"gostack/stack"
)

const (
	gaugePeriod = 250 * time.Millisecond
	// gaugeShare keeps the reading of gauges to a twentieth of our time.
	gaugeShare         = 20
	counterDescriptors = 2
)

func (s *Poller) startCounter(t *thread) {
	if !s.Sample.Counters || s.noCounters {
		return
	}
	if s.descriptors < counterDescriptors {
		s.note("no counters for later threads: too many open files; raise ulimit -n")
		s.noCounters = true
		return
	}
	counter, err := gauges.OpenCounter(t.tid)
	switch {
	case err == nil:
		t.counter = counter
		s.descriptors -= counterDescriptors
	case !errors.Is(err, unix.ESRCH):
		s.note(err.Error())
		s.noCounters = true
	}
}

// readGauges records what --sample asks for, if that is due.
func (s *Poller) readGauges(final bool) {
	start := time.Now()
	if !final && start.Before(s.gaugesDue) {
		return
	}
	s.addGauges(recorder.ThreadID{}, stack.Gauges{System: s.Sample.OfHost()})
	for _, p := range s.processes {
		if p.open() {
			p.readGauges(final)
		}
	}
	s.gaugesDue = start.Add(max(gaugePeriod, gaugeShare*time.Since(start)))
}

// readGauges leaves out a thread that has not run since the last time, except at the end.
func (p *process) readGauges(final bool) {
	s := p.poller
	s.addGauges(recorder.ThreadID{PID: p.PID}, s.Sample.OfProcess(p.proc))
	for _, t := range p.threads {
		if t.sampled && (final || t.gauged != t.times) {
			t.gauged = t.times
			s.addGauges(p.idOf(t), s.Sample.OfThread(p.proc, t.tid, t.counter))
		}
	}
}

func (s *Poller) addGauges(of recorder.ThreadID, figures stack.Gauges) {
	if figures == (stack.Gauges{}) {
		return
	}
	figures.AtUS = s.clock.elapsed().Microseconds()
	s.pending.Add(recorder.Gauges{Gauges: figures, Of: of})
}
