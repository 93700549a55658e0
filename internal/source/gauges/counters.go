package gauges

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/stack"
)

// A Counter counts one thread's cycles and instructions in user mode.
type Counter struct{ fds [2]int }

// OpenCounter starts to count. Its error says why the machine cannot.
func OpenCounter(tid int) (*Counter, error) {
	return openCounter(tid, unix.PERF_TYPE_HARDWARE, [2]uint64{unix.PERF_COUNT_HW_CPU_CYCLES, unix.PERF_COUNT_HW_INSTRUCTIONS})
}

func openCounter(tid int, kind uint32, events [2]uint64) (*Counter, error) {
	c := &Counter{fds: [2]int{-1, -1}}
	for i, event := range events {
		attr := unix.PerfEventAttr{
			Type: kind, Config: event, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
			Bits:        unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
			Read_format: unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING,
		}
		fd, err := unix.PerfEventOpen(&attr, tid, -1, c.fds[0], unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			c.Close()
			return nil, explain(err)
		}
		c.fds[i] = fd
	}
	return c, nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, unix.ESRCH):
		return err
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.ENODEV), errors.Is(err, unix.ENOSYS):
		return errors.New("no counters: this machine has no hardware performance counters, as is common in a virtual one")
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return errors.New("no counters: they need CAP_PERFMON, or kernel.perf_event_paranoid at 2 or less")
	}
	return fmt.Errorf("no counters: perf_event_open: %w", err)
}

// Read returns the counts so far, scaled up for any time in which other users
// had the hardware. c may be nil.
func (c *Counter) Read() *stack.Counters {
	if c == nil {
		return nil
	}
	var counts [2]uint64
	for i, fd := range c.fds {
		var data [24]byte
		_, _ = unix.Read(fd, data[:])
		count, enabled, running := decode.Uint(data[:], 0, 8), decode.Uint(data[:], 8, 8), decode.Uint(data[:], 16, 8)
		counts[i] = count
		if running > 0 && running < enabled {
			counts[i] = uint64(float64(count) * float64(enabled) / float64(running))
		}
	}
	return &stack.Counters{Cycles: counts[0], Instructions: counts[1]}
}

// Close stops counting. c may be nil.
func (c *Counter) Close() {
	for i := 0; c != nil && i < len(c.fds) && c.fds[i] >= 0; i++ {
		_ = unix.Close(c.fds[i])
	}
}
