package poll

import (
	"context"
	"slices"
	"time"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// While perf events sample the running threads, the poller assists: it reads
// blocked threads and gauges when it is asked to. It may then take over.

// Begin begins that. Close must follow, even after Produce.
func (s *Poller) Begin(ctx context.Context, start time.Time) {
	s.kernel = kernel.ForProfile(ctx)
	s.clock = newClock(start, s.Period, s.Duration)
}

// PIDs lists the targets.
func (s *Poller) PIDs() []int {
	pids := make([]int, len(s.processes))
	for i, p := range s.processes {
		pids[i] = p.PID
	}
	return pids
}

// With calls work on the present image of a process, which becomes a target if it is none.
func (s *Poller) With(ctx context.Context, pid int, work func(*target.Target) error) error {
	return s.with(ctx, pid, func(p *process) error { return work(p.image) })
}

func (s *Poller) with(ctx context.Context, pid int, work func(*process) error) error {
	i := slices.IndexFunc(s.processes, func(p *process) bool { return p.PID == pid })
	if i < 0 {
		i = len(s.processes)
		if err := s.Add(ctx, pid); err != nil {
			return err
		}
	}
	p := s.processes[i]
	return p.do(ctx, func() error { return work(p) })
}

// Keep drops the targets that are no longer wanted.
func (s *Poller) Keep(wanted func(pid int) bool) {
	s.processes = slices.DeleteFunc(s.processes, func(p *process) bool {
		if wanted(p.PID) {
			return false
		}
		p.close()
		return true
	})
}

// Sleepers are some blocked threads of a process.
type Sleepers struct {
	Samples []*recorder.Sample
	// Runtime, unless "", is one in their stacks that needs held threads.
	Runtime             string
	Pause, LongestPause time.Duration
}

// A disturbed thread is one that we had to stop. That woke it, but while its
// count of runs stands, it has only gone back to the same sleep.
type disturbed struct {
	runs   uint64
	sample *recorder.Sample
}

// ReadBlocked reads those of some threads that are blocked now. It never stops a running one.
func (s *Poller) ReadBlocked(ctx context.Context, pid int, tids []int) Sleepers {
	var found Sleepers
	s.visits.begin(s.Period)
	var err error
	s.Aside(ctx, func() {
		err = s.with(ctx, pid, func(p *process) error { return p.readBlocked(ctx, tids, &found) })
	})
	if err != nil {
		s.lose(pid, err)
		return Sleepers{}
	}
	found.Pause = s.visits.pause
	found.LongestPause = s.visits.longest
	return found
}

func (p *process) readBlocked(ctx context.Context, tids []int, found *Sleepers) error {
	*found = Sleepers{}
	tids = slices.DeleteFunc(slices.Clone(tids), func(tid int) bool {
		same := p.sameSleep(p.proc.Tasks, tid)
		if same != nil {
			found.Samples = append(found.Samples, same)
		}
		return same != nil
	})
	if len(tids) == 0 {
		return nil
	}
	latest := map[int]*target.Thread{}
	err := p.image.Capture(ctx, target.Round{
		Round: runtimes.Round{Repeated: true}, TIDs: tids, Gentle: true, Baseline: true, OnlyBlocked: true,
		Thread: func(captured *target.Thread) {
			latest[captured.TID] = captured
			for _, warning := range captured.Warnings {
				p.poller.noteOnce(warning)
			}
		},
	})
	if err != nil {
		return err
	}
	var blocked []*target.Thread
	for _, captured := range latest {
		if p.poller.counts(captured) && captured.State != source.Running {
			blocked = append(blocked, captured)
		}
	}
	awaited := p.describeWaits(ctx, blocked)
	for _, captured := range blocked {
		sample := p.sampleOf(captured, awaited[captured.TID])
		found.Samples = append(found.Samples, &sample)
		p.rememberSleep(captured, &sample)
		if found.Runtime == "" {
			found.Runtime = p.held.In(p.image, captured.Trace.Modules)
		}
	}
	p.passOnNotes()
	return nil
}

func (p *process) sameSleep(tasks procfs.Dir, tid int) *recorder.Sample {
	earlier, known := p.disturbed[tid]
	if !known {
		return nil
	}
	if times, err := tasks.Schedstat(tid); err == nil && times.Runs == earlier.runs {
		return earlier.sample
	}
	delete(p.disturbed, tid)
	return nil
}

func (p *process) rememberSleep(captured *target.Thread, sample *recorder.Sample) {
	if captured.Capture != stack.Stopped || captured.Runs == 0 {
		return
	}
	// Nothing tells us which threads have exited.
	const most = 1 << 16
	if len(p.disturbed) == most {
		clear(p.disturbed)
	}
	p.disturbed[captured.TID] = disturbed{runs: captured.Runs, sample: sample}
}

// ReadGauges reads what --sample asks for about some processes, if that is due.
func (s *Poller) ReadGauges(ctx context.Context, pids func() []int, final bool) {
	onlyStacks := gauges.Set{Kernel: s.Sample.Kernel, Thread: s.Sample.Thread}
	if s.Sample == onlyStacks || !final && time.Now().Before(s.gaugesDue) {
		return
	}
	for _, pid := range pids() {
		err := s.with(ctx, pid, func(p *process) error {
			err := p.pollThreads()
			for _, t := range p.threads {
				t.sampled = true // The recorder knows which have been.
			}
			return err
		})
		if err != nil {
			s.lose(pid, err)
		}
	}
	s.readGauges(final)
}

// Remarks returns the notes and gauges so far. The poller's account of
// processes and threads is dropped, since the records give a better one.
func (s *Poller) Remarks() []recorder.Event {
	events := slices.DeleteFunc(s.pending.Events, func(e recorder.Event) bool {
		_, isNote := e.(recorder.Note)
		_, isGauges := e.(recorder.Gauges)
		return !isNote && !isGauges
	})
	s.pending.Events = nil
	return events
}

// Note says something once, and keeps it in the profile.
func (s *Poller) Note(text string) { s.noteOnce(text) }

// TakeOver prepares Produce to go on with some processes that the recorder knows
// already. The caller must then take the Remarks.
func (s *Poller) TakeOver(ctx context.Context, pids []int) {
	s.Keep(func(pid int) bool { return slices.Contains(pids, pid) })
	for _, pid := range pids {
		if err := s.with(ctx, pid, (*process).check); err != nil {
			s.lose(pid, err)
		}
	}
}

// SkipTicks makes Produce start after the periods that have had their tick.
func (s *Poller) SkipTicks(ticks int64) {
	s.clock.covered = min(ticks, s.clock.slots)
	s.clock.advance(s.clock.covered)
}

// Close ends what Begin began.
func (s *Poller) Close() {
	s.Keep(func(int) bool { return false })
	s.kernel.Close()
}
