package poll

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/target"
	"gostack/stack"
)

// A process is a target, with the threads of its present image.
type process struct {
	*target.Process
	poller *Poller

	// image is the one that the fields below describe, and proc its entry in /proc.
	image   *target.Target
	proc    procfs.Process
	threads []*thread
	byTID   map[int]*thread
	// polled is when the threads' times were last read.
	polled time.Time
	// tasksCovered is the clock's count of slots at the last reading of tasks, or 0.
	tasksCovered int64

	// disturbed and held serve ReadBlocked.
	disturbed map[int]disturbed
	held      target.Held
}

func (s *Poller) newProcess(pid int) *process {
	open := func(pid int) (source.Image, error) {
		image, err := s.session.Open(pid)
		if err == nil {
			image.Threads = visitor{Threads: image.Threads, tasks: image.Kernel.Proc().Tasks, visits: &s.visits}
		}
		return image, err
	}
	return &process{Process: s.session.Follow(pid, open), poller: s}
}

// do runs work on the present image, and starts afresh after an execve.
func (p *process) do(ctx context.Context, work func() error) error {
	return p.Do(ctx, func(image *target.Target) error {
		if image != p.image {
			p.begin(image)
		}
		return work()
	})
}

func (p *process) begin(image *target.Target) {
	p.dropThreads()
	p.image = image
	p.proc = image.Image().Kernel.Proc()
	p.tasksCovered = 0
	p.disturbed = map[int]disturbed{}
	p.held = target.Held{}

	program := stack.Program{PID: p.PID, Name: p.proc.Stat.Name, Arch: image.Image().Arch().Name}
	if p.poller.Tree {
		program.Parent = p.proc.Stat.Parent
	}
	if p.poller.Tree && !p.poller.NoArgs {
		program.Args = procfs.Args(p.PID)
	}
	p.poller.pending.Add(recorder.Exec{Program: program})
}

// open reports whether the image that the process describes can still be read.
func (p *process) open() bool { return p.image == p.Target() }

func (p *process) check() error { return p.image.Image().Kernel.Check() }

func (p *process) close() {
	p.dropThreads()
	p.Close()
	p.poller.pending.Add(recorder.Exit{ThreadID: recorder.ThreadID{PID: p.PID}})
}

func (p *process) dropThreads() {
	for _, t := range p.threads {
		p.closeThread(t)
	}
	p.threads = nil
	p.byTID = map[int]*thread{}
}

func (p *process) idOf(t *thread) recorder.ThreadID { return recorder.ThreadID{PID: p.PID, TID: t.tid} }

// passOnNotes keeps what the runtimes have had to say of the process.
func (p *process) passOnNotes() {
	for _, text := range p.image.TakeNotes() {
		p.poller.note(fmt.Sprintf("process %d: %s", p.PID, text))
	}
}

// pollThreads reads every thread's times, and lists the threads if they have changed.
func (p *process) pollThreads() error {
	now := time.Now()
	since := now.Sub(p.polled)
	p.polled = now

	before := len(p.threads)
	p.threads = slices.DeleteFunc(p.threads, func(t *thread) bool {
		if t.poll(p.proc.Tasks, since) == nil {
			return false
		}
		p.closeThread(t)
		delete(p.byTID, t.tid)
		p.poller.pending.Add(recorder.Exit{ThreadID: p.idOf(t)})
		return true
	})
	if before > 0 && before == len(p.threads) && p.countThreads() == before {
		return nil
	}

	tids, _ := p.image.Image().Threads.TIDs() // The check below says why there are none.
	for _, tid := range tids {
		if p.byTID[tid] == nil {
			t := p.newThread(tid)
			_ = t.poll(p.proc.Tasks, since) // The next poll drops a thread that has exited.
			p.threads = append(p.threads, t)
			p.byTID[tid] = t
		}
	}
	return p.check()
}

// countThreads is cheaper than a listing: the directory has a link for each
// thread, beside the two that every directory has.
func (p *process) countThreads() int {
	var dir unix.Stat_t
	if unix.Fstat(int(p.proc.Tasks), &dir) != nil {
		return 0
	}
	return int(dir.Nlink) - 2
}
