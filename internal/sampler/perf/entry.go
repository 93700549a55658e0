package perf

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/sampler/event"
	"gostack/internal/source"
	"gostack/internal/source/perfring"
	"gostack/ptrace"
)

// RunToEntry lets the loader of a new command map its libraries, and holds it
// again at the program's first instruction. A breakpoint there sends the signal,
// so that nothing is written to the program's code.
func RunToEntry(command ptrace.Launched) error {
	for {
		// A library may start the program afresh, as the sanitizers do to change its address layout.
		if err := runLoader(command); !errors.Is(err, ptrace.ErrReplaced) {
			return err
		}
	}
}

func runLoader(command ptrace.Launched) error {
	const auxLoader = 7
	pid := int(command)
	data, err := procfs.Root.Read(procfs.Path(pid, "auxv"))
	if err != nil {
		return err
	}
	auxv := source.Auxv(data)
	if auxv.Get(auxLoader) == 0 {
		return nil
	}
	fd, err := perfring.Open(event.AtCode(auxv.Get(source.AuxEntry)), pid, perfring.AnyCPU)
	if err != nil {
		return perfring.Explain(err)
	}
	defer unix.Close(fd)
	// No program can block or catch this signal.
	if err := signalOnEvent(fd, pid, unix.SIGSTOP); err != nil {
		return err
	}
	return command.RunUntil(unix.SIGSTOP)
}

func signalOnEvent(fd, tid int, signal unix.Signal) error {
	const oneThread = 0 // F_OWNER_TID
	owner := [2]int32{oneThread, int32(tid)}
	if _, _, errno := unix.Syscall(unix.SYS_FCNTL, uintptr(fd), unix.F_SETOWN_EX, uintptr(unsafe.Pointer(&owner))); errno != 0 {
		return errno
	}
	_, signalErr := unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(signal))
	_, flagErr := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_ASYNC)
	return errors.Join(signalErr, flagErr)
}
