package poll

import (
	"context"
	"slices"
	"strconv"
	"time"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/target"
	"gostack/internal/waits"
	"gostack/output"
	"gostack/stack"
)

// sampleThreads adds the process's threads to the tick. withTasks says that
// sampleTasks will follow.
func (p *process) sampleThreads(ctx context.Context, withTasks bool) error {
	if err := p.pollThreads(); err != nil {
		return err
	}
	tids, err := p.choose()
	if err != nil {
		return err
	}
	if len(tids) > 0 || withTasks && p.image.HasTasks() {
		err := p.image.Capture(ctx, target.Round{
			Round: runtimes.Round{Tasks: withTasks, Repeated: true},
			TIDs:  tids, Gentle: true, Baseline: true,
			Thread: func(captured *target.Thread) {
				p.byTID[captured.TID].captured = captured
				for _, warning := range captured.Warnings {
					p.poller.noteOnce(warning)
				}
			},
		})
		if err != nil {
			return err
		}
	}
	p.collect(ctx)
	return nil
}

// choose returns the threads to capture, which are those that may have moved.
func (p *process) choose() ([]int, error) {
	s := p.poller
	tids := []int{} // A nil list would mean all threads.
	for _, t := range p.threads {
		if t.hasNotRun() {
			continue
		}
		t.forgetSample()
		// Most threads that have run are captured without a closer look.
		if !t.busy() && s.Mode == stack.Wall && s.session.Select == nil {
			tids = append(tids, t.tid)
			continue
		}
		stat, err := p.proc.Tasks.Stat(strconv.Itoa(t.tid) + "/stat")
		if err != nil || stat.Dead() {
			if ended := p.check(); ended != nil {
				return nil, ended
			}
		}
		switch {
		case err != nil:
		case s.wants(t, &stat):
			tids = append(tids, t.tid)
		case stat.State != 'R':
			t.asleepAt = t.times.Runs
		}
	}
	return tids, nil
}

// avoid keeps us off a thread's CPU, if that is worth while.
func (s *Poller) avoid(t *thread) {
	if !t.busy() {
		return
	}
	if cpu, visited := s.visits.lastCPU(t.tid); visited {
		t.cpu = cpu
	}
	s.placement.Avoid(t.cpu, t.load+t.queued)
}

// wants reports whether a thread is to be captured, and plans any visit to it.
func (s *Poller) wants(t *thread, stat *procfs.Stat) bool {
	t.cpu = stat.CPU
	if s.session.Select != nil && !s.session.Select(t.tid, stat.Name) {
		return false
	}
	if s.Mode == stack.CPU && t.onlyQueued() {
		return false
	}
	t.bias.countFaults(stat.MinorFaults, time.Duration(t.times.RunNS))

	// Whether it runs is decided here. A visit only finds out where.
	running := stat.State == 'R'
	deservesVisit := running && t.bias.needsVisit() && t.busy() && s.session.Stop == source.StopEach
	if deservesVisit && s.visits.plan(t.tid, stat.CPU) {
		t.bias.countVisit()
	}
	return running || s.Mode == stack.Wall
}

// collect turns this tick's captures into samples.
func (p *process) collect(ctx context.Context) {
	s := p.poller
	var sampled []*target.Thread
	for _, t := range p.threads {
		s.avoid(t)
		captured := t.captured
		t.captured = nil
		if captured == nil {
			if t.standing {
				s.tick.Standing = append(s.tick.Standing, p.idOf(t))
			}
			continue
		}
		t.asleepAt = captured.Runs
		if !s.counts(captured) {
			continue
		}
		if captured.Capture == stack.Stopped && captured.State == source.Running {
			t.bias.countStop(p.leftKernel(&captured.Thread), t.queued)
		}
		t.sampled = true
		t.standing = true
		t.task = captured.Runtime.Task
		sampled = append(sampled, captured)
	}
	awaited := p.describeWaits(ctx, sampled)
	for _, captured := range sampled {
		sample := p.sampleOf(captured, awaited[captured.TID])
		sample.Clues.Ran = p.byTID[captured.TID].ran
		s.tick.Taken = append(s.tick.Taken, sample)
	}
}

// counts reports whether a capture belongs in the profile.
func (s *Poller) counts(captured *target.Thread) bool {
	if captured.Gone || captured.State == source.Exited {
		return false
	}
	return s.Mode == stack.Wall || captured.State == source.Running
}

func (p *process) sampleOf(captured *target.Thread, wait *stack.Wait) recorder.Sample {
	session := p.poller.session
	sample := recorder.Sample{
		Sample: stack.Sample{State: string(captured.State), Syscall: captured.Call.Name},
		Of:     recorder.ThreadID{PID: p.PID, TID: captured.TID}, Name: captured.Name,
		Trace: captured.Trace, Kernel: session.KernelFrames(captured),
	}
	if wait != nil {
		sample.Clues.Awaited = wait.Kind
	}
	if wait != nil && p.poller.Sample.Thread {
		sample.Wait = output.WaitObject(wait, p.PID)
	}
	// The kernel cuts a name at 15 bytes, and most runtimes never tell it theirs.
	if captured.Runtime.Name != "" {
		sample.Name = captured.Runtime.Name
		sample.Renamed = true
	}
	if session.Tasks != target.NoTasks {
		sample.Labels = captured.Runtime.Labels
		// A goroutine has one root, whether or not it is on a thread.
		if kind := captured.Runtime.Task.Kind; kind != nil && kind.Native() && p.poller.Mode == stack.Wall {
			sample.InGoroutine = true
			sample.Runs = kind
		}
	}
	if sample.InGoroutine && p.poller.Clues {
		sample.Clues.IDs = []uint64{captured.Runtime.Task.ID}
	}
	return sample
}

// describeWaits returns what the blocked ones among some threads wait on, by thread id.
func (p *process) describeWaits(ctx context.Context, threads []*target.Thread) map[int]*stack.Wait {
	if !slices.ContainsFunc(threads, p.poller.describes) {
		return nil
	}
	waiting := p.image.WaitingProcess(p.PID, p.proc.Stat.Name)
	for _, t := range threads {
		if p.poller.describes(t) {
			waiting.Threads = append(waiting.Threads, p.image.WaitingThread(t))
		}
	}
	waits.Glance(ctx, p.poller.kernel, waiting)
	awaited := map[int]*stack.Wait{}
	for _, t := range waiting.Threads {
		awaited[t.TID] = t.Wait()
	}
	return awaited
}

// describes reports whether a thread's wait is wanted. As a clue, it only has
// to tell a lock from the other uses of a futex.
func (s *Poller) describes(t *target.Thread) bool {
	return t.State != source.Running && (s.Sample.Thread || s.Clues && t.Call.Name == "futex")
}
