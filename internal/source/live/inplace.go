package live

import (
	"gostack/stack"
)

// readInPlace copies a blocked thread's stack, and returns false if the
// thread ran meanwhile.
func (j *job) readInPlace() bool {
	p := j.process
	before, err := p.Tasks.Schedstat(j.TID)
	// The look came before the count, so it must still hold after it.
	if now, _ := p.Tasks.Syscall(j.TID); err != nil || !now.Blocked || now != j.blocked {
		return false
	}
	j.Regs.Set(p.arch.SP, p.arch.Wrap(j.blocked.SP))
	j.Regs.Set(p.arch.PC, p.withThumbBit(p.arch.Wrap(j.blocked.PC)))
	if j.Call.Name != "" {
		for i, reg := range p.arch.SyscallArgs {
			j.Regs.Set(reg, j.Call.Args[i])
		}
	}
	j.copyStack()
	if after, err := p.Tasks.Schedstat(j.TID); err != nil || after.Runs != before.Runs {
		return false
	}
	j.Capture = stack.InPlace
	j.Runs = before.Runs
	return true
}

// withThumbBit tells Thumb from ARM code by the system call before pc.
func (p *Process) withThumbBit(pc uint64) uint64 {
	var code [4]byte
	if p.arch.Thumb && (pc%4 != 0 || p.ReadAt(code[:], pc-4) == 4 && code[3] == 0xdf) {
		return pc | 1
	}
	return pc
}
