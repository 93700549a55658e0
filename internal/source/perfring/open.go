// Package perfring opens perf events, and reads the rings that they write to.
// It decides nothing about what to sample, and decodes no record.
package perfring

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/perfevent"
	"gostack/internal/procfs"
)

// Bits of an attribute that x/sys/unix lacks. Both are new in Linux 5.13.
const (
	InheritThread = 1 << 35
	RemoveOnExec  = 1 << 36
)

// AnyCPU opens an event that follows its thread to every CPU.
const AnyCPU = -1

// Machine returns the architecture that we run on.
func Machine() *arch.Arch {
	for _, a := range arch.All {
		if a.Name == runtime.GOARCH {
			return a
		}
	}
	panic("gostack does not support " + runtime.GOARCH)
}

// Open opens an event on one thread, and returns its descriptor.
func Open(attr perfevent.Attr, tid, cpu int) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	return unix.PerfEventOpen((*unix.PerfEventAttr)(&attr), tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
}

// Dummy returns an event that never happens, which anyone may open who may open any.
func Dummy() perfevent.Attr {
	return perfevent.Attr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
}

// Try returns the error of opening an event on our own thread.
func Try(attr perfevent.Attr) error {
	attr.Bits |= unix.PerfBitDisabled
	fd, err := Open(attr, 0, AnyCPU)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err
}

// SeesKernel reports whether we may sample a thread while it is in the kernel.
func SeesKernel() bool {
	attr := Dummy()
	attr.Bits = 0
	return Try(attr) == nil
}

// ID returns the id that the records of an event have, and those of its heirs.
func ID(fd int) (uint64, error) {
	var id uint64
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id))); errno != 0 {
		return 0, errno
	}
	return id, nil
}

// ForKernel is what lets a user sample the kernel.
const ForKernel = "root, CAP_PERFMON, or kernel.perf_event_paranoid at 1 or less"

// Explain says why perf events cannot be opened at all, and what would allow them.
func Explain(err error) error {
	denied := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)
	paranoid, missing := strconv.Atoi(procfs.Root.Text("/proc/sys/kernel/perf_event_paranoid"))
	filtered := procfs.Fields(procfs.Root.Text("/proc/self/status")).Filtered()
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return errors.New("perf events need more open files; raise ulimit -n")
	case errors.Is(err, unix.EACCES) && paranoid > 2:
		return fmt.Errorf("kernel.perf_event_paranoid is %d, which forbids perf events; set it to 2 or less, or run as root", paranoid)
	case filtered && (denied || errors.Is(err, unix.ENOSYS)):
		return errors.New("a seccomp filter forbids perf events; in Docker or Kubernetes, add the capability PERFMON")
	case errors.Is(err, unix.ENOSYS) || missing != nil:
		return errors.New("this kernel has no perf events")
	case denied:
		return errors.New("the system forbids perf events; they need CAP_PERFMON, and a security policy that allows them")
	}
	return fmt.Errorf("perf events cannot be opened: %w", err)
}

// SetFilter gives a tracepoint a condition, which its heirs share.
func SetFilter(fd int, condition string) error {
	text := append([]byte(condition), 0)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(&text[0]))); errno != 0 {
		return errno
	}
	return nil
}
