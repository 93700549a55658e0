package perfring

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
)

// MaxCopy is about the most of a stack that fits into a record, beside the kernel's frames.
const MaxCopy = 60 << 10

// SampleOnce takes one sample of a thread that is running, and does not stop it.
// It returns nil if there is none by the time that worthWaiting returns false.
func SampleOnce(tid int, worthWaiting func() bool) (*perfevent.Record, error) {
	const period = 100 * time.Microsecond
	attr := perfevent.Attr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(period),
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeHv, Wakeup: 1,
		Sample_type:      unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: perfevent.RegisterMask(Machine()), Sample_stack_user: MaxCopy,
	}
	if !SeesKernel() {
		attr.Bits |= unix.PerfBitExcludeKernel
	}
	fd, err := Open(attr, tid, AnyCPU)
	if err != nil {
		return nil, err
	}
	ring, err := Map(fd, 64<<10)
	if err != nil {
		return nil, err
	}
	defer ring.Close()
	// This enables the event for one sample.
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_REFRESH, 1); err != nil {
		return nil, err
	}
	for worthWaiting() {
		const milliseconds = 5
		waiting := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, _ = unix.Poll(waiting, milliseconds) // The ring shows what came of it.
		ring.Look()
		if data := ring.Peek(); perfevent.KindOf(data) == perfevent.Sample {
			var sample perfevent.Record
			return &sample, attr.Decode(slices.Clone(data), &sample)
		}
		if waiting[0].Revents != 0 {
			break // The thread has exited.
		}
	}
	return nil, nil
}
