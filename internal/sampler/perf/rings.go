package perf

import (
	"errors"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
	"gostack/internal/procfs"
	"gostack/internal/source/perfring"
)

// rings has two rings for each CPU. Samples are large and may be dropped when
// they come too fast, which must not cost us a mapping or an exit.
type rings struct {
	cpus []cpuRings
	// size is that of a ring for samples.
	size int
	// waiting is what wait polls.
	waiting []unix.PollFd
	// heads is scratch space for read.
	heads []*head
}

type cpuRings struct {
	number           int
	samples, changes *perfring.Ring
}

// A head is a ring with its oldest record.
type head struct {
	ring      *perfring.Ring
	cpu       int
	ofSamples bool
	record    perfevent.Record
}

// ringAttr returns what all the events that share a ring must agree on.
func ringAttr() perfevent.Attr {
	attr := perfring.Dummy()
	attr.Bits |= unix.PerfBitUseClockID
	attr.Clockid = unix.CLOCK_MONOTONIC
	return attr
}

// openRings makes the rings as large as we may lock, up to some size.
func openRings(size int) (*rings, error) {
	const smallest, mostInAll = 256 << 10, 128 << 20
	cpus := onlineCPUs()
	if len(cpus) == 0 {
		return nil, errors.New("perf events need the list of CPUs in /sys, which is not mounted")
	}
	for size > 4*smallest && size*len(cpus) > mostInAll {
		size /= 2
	}
	for ; size >= smallest; size /= 2 {
		r := &rings{size: size}
		err := r.open(cpus)
		if err == nil {
			return r, nil
		}
		r.close()
		if errors.Is(err, unix.EMFILE) {
			return nil, Shortage{perfring.Explain(err)}
		}
		if !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOMEM) {
			return nil, perfring.Explain(err)
		}
	}
	return nil, Shortage{errors.New("perf events need more locked memory; raise ulimit -l or kernel.perf_event_mlock_kb")}
}

// onlineCPUs reads a list such as "0-3,8".
func onlineCPUs() []int {
	var cpus []int
	for part := range strings.SplitSeq(procfs.Root.Text("/sys/devices/system/cpu/online"), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(from) // Only an empty list has no number, and then last has none.
		last, err := strconv.Atoi(to)
		for cpu := first; err == nil && cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func (r *rings) open(cpus []int) error {
	for _, cpu := range cpus {
		samples, err := r.add(cpu, r.size, true)
		if err != nil {
			return err
		}
		changes, err := r.add(cpu, min(r.size/4, 1<<20), false)
		if err != nil {
			return err
		}
		r.cpus = append(r.cpus, cpuRings{number: cpu, samples: samples, changes: changes})
	}
	return nil
}

// add opens a ring. It belongs to an event on our own process, so that it
// outlasts every thread that writes to it.
func (r *rings) add(cpu, size int, ofSamples bool) (*perfring.Ring, error) {
	attr := ringAttr()
	attr.Bits |= unix.PerfBitDisabled | unix.PerfBitWatermark
	attr.Wakeup = uint32(size / 4)
	fd, err := perfring.Open(attr, unix.Getpid(), cpu)
	if err != nil {
		return nil, err
	}
	ring, err := perfring.Map(fd, size)
	if err != nil {
		return nil, err
	}
	r.heads = append(r.heads, &head{ring: ring, cpu: cpu, ofSamples: ofSamples})
	r.waiting = append(r.waiting, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return ring, nil
}

func (r *rings) close() {
	for _, h := range r.heads {
		h.ring.Close()
	}
	*r = rings{}
}

// wait sleeps for some time at most, or until a ring fills or another descriptor
// is readable. It reports whether that one is. A raw call keeps the Go
// scheduler and its monitor thread out of it, which would double our own cost.
func (r *rings) wait(most time.Duration, other int) bool {
	all := append(r.waiting, unix.PollFd{Fd: int32(other), Events: unix.POLLIN})
	r.waiting = all[:len(all)-1]
	timeout := unix.NsecToTimespec(int64(max(most, 0)))
	_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&all[0])), uintptr(len(all)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return all[len(all)-1].Revents != 0
}

// read hands over the records up to a time that has passed, in order. A record
// from before then that is still being written cannot be the cause of any of them.
func (r *rings) read(layout *perfevent.Attr, until uint64, each func(*head)) {
	next := func(h *head) bool {
		for data := h.ring.Peek(); data != nil; data = h.ring.Peek() {
			if layout.Decode(data, &h.record) == nil {
				return h.record.Time <= until
			}
			h.ring.Pop()
		}
		return false
	}
	// The rings that still have a record come first.
	ready := 0
	for i, h := range r.heads {
		h.ring.Look()
		if next(h) {
			r.heads[ready], r.heads[i] = h, r.heads[ready]
			ready++
		}
	}
	for ready > 0 {
		oldest := 0
		for i, h := range r.heads[:ready] {
			if h.record.Time < r.heads[oldest].record.Time {
				oldest = i
			}
		}
		h := r.heads[oldest]
		each(h)
		h.ring.Pop()
		if !next(h) {
			ready--
			r.heads[oldest], r.heads[ready] = r.heads[ready], h
		}
	}
}
