package live

import (
	"bytes"

	"gostack/internal/procfs"
	"gostack/internal/source"
)

// OpenImage implements source.Opener.
func OpenImage(pid int) (source.Image, error) {
	p, err := Open(pid)
	if err != nil {
		return source.Image{}, err
	}
	return source.Image{Memory: p, Threads: p, Kernel: p}, nil
}

// Proc implements source.Kernel.
func (p *Process) Proc() procfs.Process {
	return procfs.Process{PID: p.PID, Stat: p.Stat, Dir: p.Dir, Tasks: p.Tasks}
}

// Suspend implements source.Kernel.
func (p *Process) Suspend() {
	p.Close()
	p.memory = nil
	p.Dir = -1
	p.Tasks = -1
}

// Resume implements source.Kernel. No open file vouches for the image
// meanwhile, so it is known by the process's start time and its auxiliary
// vector, whose addresses are drawn anew at each execve.
func (p *Process) Resume() error {
	now, err := Open(p.PID)
	if err != nil {
		return err
	}
	switch {
	case now.Stat.StartTime != p.Stat.StartTime:
		now.Close()
		return source.ErrGone
	case !bytes.Equal(now.auxv, p.auxv):
		now.Close()
		return source.ErrReplaced
	}
	p.memory = now.memory
	p.Dir = now.Dir
	p.Tasks = now.Tasks
	return nil
}
