package perf

import (
	"os"

	"gostack/internal/format/kallsyms"
	"gostack/internal/source/perfring"
	"gostack/stack"
)

// kernelNames returns the function that names kernel frames, or nil if there are to be none.
func (e *Engine) kernelNames() func(uint64) string {
	if !e.session.Kernel {
		return nil
	}
	if !e.SeesKernel() {
		e.poller.Note("no kernel frames for running threads: they need " + perfring.ForKernel)
		return nil
	}
	var table kallsyms.Table
	if file, err := os.Open("/proc/kallsyms"); err == nil {
		defer file.Close()
		table = kallsyms.Read(file)
	}
	if len(table) == 0 {
		e.poller.Note("no kernel frames for running threads: /proc/kallsyms shows no addresses, which needs CAP_SYSLOG and kernel.kptr_restrict at 1 or less")
		return nil
	}
	return func(addr uint64) string {
		if symbol := table.At(addr); symbol.IsCode {
			return symbol.Name
		}
		return "??"
	}
}

// noteBlindness says what an ordinary user's profile lacks.
func (e *Engine) noteBlindness() {
	switch {
	case e.SeesKernel():
	case e.Mode != stack.Events:
		e.poller.Note("perf events have no stacks for the time in the kernel, which needs " + perfring.ForKernel)
	case e.Event.AlsoInKernel():
		e.poller.Note("events within system calls are not counted, which needs " + perfring.ForKernel)
	}
}
