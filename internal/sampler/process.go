package sampler

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/snapshot"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/internal/waits"
	"gostack/output"
	"gostack/stack"
)

// A process is one image of a target, with its threads.
type process struct {
	*live.Process
	sampler *Sampler
	target  *snapshot.Target
	// id is that of its record, or 0.
	id      int
	threads []*thread
	byTID   map[int]*thread
	// polled and updated are when its threads and its JIT's map were last read.
	polled, updated time.Time
	golang          golang
}

// maxImages bounds the tries at a process that keeps calling execve.
const maxImages = 20

func (s *Sampler) open(pid int) (p *process, err error) {
	for range maxImages {
		p = &process{sampler: s, byTID: map[int]*thread{}}
		if p.Process, err = live.Open(pid); err != nil {
			return nil, err
		}
		if p.target, err = s.session.Attach(visitor{p.Process, &s.visits}); err == nil {
			return p, nil
		}
		if p.Close(); !errors.Is(err, live.ErrReplaced) {
			break
		}
	}
	return nil, err
}

func (p *process) close() {
	for _, t := range p.threads {
		p.closeThread(t)
	}
	p.Close()
}

// announce records the process, once there is something to say of it.
func (p *process) announce() int {
	if s := p.sampler; p.id == 0 {
		s.lastProcess++
		p.id = s.lastProcess
		program := &stack.Program{ID: p.id, PID: p.PID, Name: p.Stat.Name, Arch: p.Arch().Name}
		if s.Tree {
			if program.Parent = p.Stat.Parent; !s.NoArgs {
				program.Args = procfs.Args(p.PID)
			}
		}
		s.record(&stack.Record{Process: program})
	}
	return p.id
}

func (p *process) newTrack(track stack.Track) int {
	track.Process = p.announce()
	p.sampler.lastID++
	track.ID = p.sampler.lastID
	p.sampler.record(&stack.Record{Thread: &track})
	return track.ID
}

// trackOf returns the id of a thread under a name.
func (p *process) trackOf(t *thread, name string) int {
	if t.track == 0 || t.name != name {
		t.track, t.name = p.newTrack(stack.Track{TID: t.tid, Name: name}), name
	}
	return t.track
}

// poll reads every thread's times, and lists the threads if they have changed.
func (p *process) poll() error {
	now := time.Now()
	since, before := now.Sub(p.polled), len(p.threads)
	p.polled = now
	p.threads = slices.DeleteFunc(p.threads, func(t *thread) bool {
		if t.poll(p.Tasks, since) == nil {
			return false
		}
		p.closeThread(t)
		delete(p.byTID, t.tid)
		return true
	})
	// The directory has a link for each thread, which is cheaper than a listing.
	var dir unix.Stat_t
	if before > 0 && before == len(p.threads) && unix.Fstat(int(p.Tasks), &dir) == nil && int(dir.Nlink) == 2+before {
		return nil
	}
	tids, _ := p.TIDs() // Check says why not
	for _, tid := range tids {
		if p.byTID[tid] == nil {
			t := p.newThread(tid)
			_ = t.poll(p.Tasks, since) // the next poll drops one that has exited
			p.threads, p.byTID[tid] = append(p.threads, t), t
		}
	}
	return p.Check()
}

// choose returns the threads to capture, which are those that may have moved.
func (p *process) choose() (tids []int, err error) {
	s := p.sampler
	tids = []int{}
	for _, t := range p.threads {
		if t.hasNotRun() {
			if t.avoidable() {
				s.placement.avoid(t.cpu)
			}
			continue
		}
		t.asleepAt, t.standing, t.goroutine = 0, false, 0
		if t.load >= busyLoad || s.Mode == stack.CPU || s.session.Select != nil {
			stat, statErr := p.Tasks.Stat(strconv.Itoa(t.tid) + "/stat")
			if statErr != nil || stat.Dead() {
				err = p.Check()
			}
			if statErr != nil {
				continue
			}
			if !s.wants(t, &stat) {
				if stat.State != 'R' {
					t.asleepAt = t.times.Runs
				}
				continue
			}
		}
		tids = append(tids, t.tid)
	}
	return tids, err
}

// wants reports whether a thread is to be captured, and plans any visit to it.
func (s *Sampler) wants(t *thread, stat *procfs.Stat) bool {
	if t.cpu = stat.CPU; t.avoidable() {
		s.placement.avoid(t.cpu)
	}
	if s.session.Select != nil && !s.session.Select(t.tid, stat.Name) || s.Mode == stack.CPU && t.onlyQueued() {
		return false
	}
	if t.faults != 0 && stat.MinorFaults >= t.faults+manyFaults {
		t.visits = visitsPerSign
	}
	t.faults = stat.MinorFaults
	// Whether it runs is decided here. A visit only finds out where.
	if t.visits > 0 && t.load >= busyLoad && stat.State == 'R' && s.session.Stop == source.StopEach && s.visits.plan(t.tid, stat.CPU) {
		t.visits--
		return true
	}
	return s.Mode == stack.Wall || stat.State == 'R'
}

// sample adds the process's threads to the tick. goroutines says that
// sampleGoroutines will follow.
func (p *process) sample(ctx context.Context, goroutines bool) error {
	s := p.sampler
	if err := p.poll(); err != nil {
		return err
	}
	if time.Since(p.updated) > time.Second {
		p.target.Update()
		p.updated = time.Now()
	}
	tids, err := p.choose()
	if err == nil && (len(tids) > 0 || goroutines && p.target.IsGo()) {
		var mu sync.Mutex
		err = p.target.Capture(ctx, snapshot.Round{
			TIDs: tids, Gentle: true, Baseline: true,
			// This also gives the labels of the goroutines on threads. Under --stop all it reads the others too.
			Goroutines: goroutines || s.session.Goroutines != snapshot.None && s.session.Stop != source.StopAll,
			Thread: func(captured *snapshot.Thread) {
				mu.Lock()
				defer mu.Unlock()
				// A second capture is for a longer stack. If it gives none, the first stands.
				if t := p.byTID[captured.TID]; t.captured == nil || captured.Capture != stack.CaptureNone {
					t.captured = captured
				}
			},
		})
	}
	if err == nil {
		p.collect(ctx)
	}
	return err
}

// collect turns this tick's captures into samples.
func (p *process) collect(ctx context.Context) {
	s := p.sampler
	var blocked []*snapshot.Thread
	var blockedAt []int
	for _, t := range p.threads {
		c := t.captured
		if t.captured = nil; c == nil {
			if t.standing {
				s.pending.same = append(s.pending.same, t.track)
			}
			continue
		}
		if t.asleepAt = c.Runs; c.Gone || c.State == "exited" || s.Mode == stack.CPU && c.State != "running" {
			continue
		}
		if s.Sample.Thread && c.State != "running" {
			blocked, blockedAt = append(blocked, c), append(blockedAt, len(s.pending.samples))
		}
		if p.leftKernel(&c.Thread) {
			t.visits = visitsPerSign
		}
		t.standing, t.goroutine = true, c.Goroutine
		s.pending.samples = append(s.pending.samples, sample{
			Sample: stack.Sample{Thread: p.trackOf(t, c.Name), State: c.State, Syscall: c.Call.Name, Labels: p.target.Labels(c.Goroutine)},
			trace:  c.Trace, kernel: s.session.KernelFrames(c),
		})
	}
	for i, wait := range p.describeWaits(ctx, blocked) {
		s.pending.samples[blockedAt[i]].Wait = wait
	}
}

func (p *process) describeWaits(ctx context.Context, threads []*snapshot.Thread) []string {
	if len(threads) == 0 {
		return nil
	}
	waiting := p.target.WaitingProcess(p.PID, p.Stat.Name)
	for _, t := range threads {
		waiting.Threads = append(waiting.Threads, p.target.WaitingThread(t))
	}
	waits.Glance(ctx, p.sampler.kernel, waiting)
	objects := make([]string, len(threads))
	for i, t := range waiting.Threads {
		if wait := t.Wait(); wait != nil {
			objects[i] = output.WaitObject(wait, p.PID)
		}
	}
	return objects
}
