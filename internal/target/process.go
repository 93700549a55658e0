package target

import (
	"context"
	"errors"

	"gostack/internal/source"
)

// maxImages bounds the tries at a process that keeps calling execve.
const maxImages = 20

// A Process is a live process, which has a new Target after each execve.
type Process struct {
	PID     int
	session *Session
	open    source.Opener
	// current is nil before the first use, and after a failure to open.
	current *Target
	// started tells the process from a later one with its id, once it is known.
	started uint64
	known   bool
}

// Follow returns a process, which is opened at its first use.
func (s *Session) Follow(pid int, open source.Opener) *Process {
	return &Process{PID: pid, session: s, open: open}
}

// Target returns the image that Do last worked on, or nil.
func (p *Process) Target() *Target { return p.current }

// Do calls work on the process's present image. If the process turns out to
// have called execve, it starts again on the new one. It returns
// source.ErrReplaced if that kept happening.
func (p *Process) Do(ctx context.Context, work func(*Target) error) error {
	for attempt := 1; ; attempt++ {
		err := p.attach()
		if err == nil {
			err = work(p.current)
		}
		if !errors.Is(err, source.ErrReplaced) || attempt == maxImages || ctx.Err() != nil {
			return err
		}
		p.Close()
	}
}

func (p *Process) attach() error {
	if p.current != nil {
		return nil
	}
	image, err := p.open(p.PID)
	if err != nil {
		return err
	}
	started := image.Kernel.Proc().Stat.StartTime
	if p.known && started != p.started {
		image.Kernel.Close()
		return source.ErrGone
	}
	p.started = started
	p.known = true
	p.current, err = p.session.Attach(image)
	if err != nil {
		image.Kernel.Close()
	}
	return err
}

// Close releases the present image.
func (p *Process) Close() {
	if p.current != nil {
		p.current.space.Close()
		p.current.image.Kernel.Close()
		p.current = nil
	}
}
