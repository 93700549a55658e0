package perf

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/perfevent"
	hostprocess "gostack/internal/host"
	"gostack/internal/sampler/event"
	"gostack/internal/source"
	"gostack/internal/source/perfring"
	"gostack/stack"
)

// Only an event that is bound to one CPU can both be inherited and have a ring.
// So each thread that is there at the start gets each event once for every CPU,
// and all later threads and children inherit those.

// events are the open perf events of one profile.
type events struct {
	*Options
	seesKernel bool
	rings      *rings
	// changes reports mappings, names, births, exits and switches. samples is the
	// pattern of the events that sample.
	changes, samples perfevent.Attr
	// clocks has the usual clock and any fast one, or nothing in Events mode.
	clocks []event.Trigger

	all []*opened
	// byID has those that sample.
	byID map[uint64]*opened
	// spare is how many more descriptors may be used.
	spare int
}

// An opened event belongs to a thread that was there at the start.
type opened struct {
	fd, tid int
	// period is that of its samples, or 0 if it takes none.
	period uint64
	// arch is that of the thread's program at the time.
	arch *arch.Arch
}

// maxSearches bounds the searches for threads or processes that were born
// before their parent had its events.
const maxSearches = 4

func openEvents(options *Options, kernelFrames bool) (*events, error) {
	if err := perfring.Try(perfring.Dummy()); err != nil {
		return nil, perfring.Explain(err)
	}
	s := &events{Options: options, seesKernel: perfring.SeesKernel(), byID: map[uint64]*opened{}, spare: hostprocess.SpareDescriptors()}
	if s.Event != nil {
		if err := s.Event.Check(s.seesKernel); err != nil {
			return nil, err
		}
	}
	if s.Mode == stack.Wall && !reportsPreemption() {
		return nil, errors.New("wall mode by perf events needs Linux 4.17")
	}
	var err error
	if s.rings, err = openRings(s.wantedRing()); err != nil {
		return nil, err
	}
	s.describe(kernelFrames)
	return s, nil
}

// reportsPreemption reports whether a switch record tells a preempted thread from a blocked one.
func reportsPreemption() bool {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // A release that cannot be read counts as an old one.
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return major > 4 || major == 4 && minor >= 17
}

// wantedRing returns the size of a CPU's ring for samples. The smaller one
// holds a second of them at the usual rate, and a tenth of that with the fast clock.
func (s *events) wantedRing() int {
	if s.Event == nil && !s.Tree && s.Period >= time.Second/128 {
		return 8 << 20
	}
	return 16 << 20
}

// describe fills in the attributes.
func (s *events) describe(kernelFrames bool) {
	common := ringAttr()
	common.Bits |= unix.PerfBitInherit | unix.PerfBitSampleIDAll
	common.Sample_type = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME
	onlyThreads := common
	onlyThreads.Bits |= perfring.InheritThread
	// An older kernel samples the children too, and the converter leaves them out.
	if !s.Tree && perfring.Try(onlyThreads) == nil {
		common = onlyThreads
	}

	s.changes = common
	s.changes.Bits |= unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask
	if s.Mode == stack.Wall {
		s.changes.Bits |= unix.PerfBitContextSwitch
	}

	s.samples = common
	s.samples.Read_format = unix.PERF_FORMAT_LOST
	if perfring.Try(s.samples) != nil {
		s.samples.Read_format = 0
	}
	s.samples.Sample_type |= unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	s.samples.Sample_regs_user = perfevent.RegisterMask(perfring.Machine())
	if s.seesKernel {
		s.samples.Bits &^= unix.PerfBitExcludeKernel
	}
	// The chain of frame pointers leads across Go's stack switches. An engine
	// that yields leaves Go to the poller, and so has no use for it.
	userChain := !s.Yield
	kernelChain := s.seesKernel && kernelFrames
	if userChain || kernelChain {
		s.samples.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
	}
	if !userChain {
		s.samples.Bits |= unix.PerfBitExcludeCallchainUser
	}
	if !kernelChain {
		s.samples.Bits |= unix.PerfBitExcludeCallchainKernel
	}
	if s.Event != nil {
		return
	}
	usual := perfevent.Attr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(clockPeriod(s.Period))}
	s.clocks = []event.Trigger{{Attr: usual}}
	if usual.Sample > 2*uint64(fastPeriod) {
		fast := usual
		fast.Sample = uint64(fastPeriod)
		fast.Bits = unix.PerfBitDisabled
		s.clocks = append(s.clocks, event.Trigger{Attr: fast})
	}
}

// sampling returns the whole attribute of an event that samples.
func (s *events) sampling(what *perfevent.Attr) perfevent.Attr {
	attr := s.samples
	attr.Type = what.Type
	attr.Config = what.Config
	attr.Bp_type = what.Bp_type
	attr.Ext1 = what.Ext1
	attr.Ext2 = what.Ext2
	attr.Sample = what.Sample
	attr.Bits |= what.Bits
	// A record takes the whole size in the ring, however short the stack is.
	const fewestRecords = 16
	size := perfring.MaxCopy
	if !what.IsClock() || what.Sample < uint64(time.Millisecond)/2 {
		size = 32 << 10
	}
	attr.Sample_stack_user = uint32(min(size, s.rings.size/fewestRecords))
	return attr
}

// attach opens the events on each thread of a process.
func (s *events) attach(image source.Image, triggers []event.Trigger) error {
	if s.Event == nil {
		triggers = s.clocks
	}
	done := map[int]bool{}
	for range maxSearches {
		before := len(done)
		tids, _ := image.Threads.TIDs() // A process that has gone is left out when it is listed.
		for _, tid := range tids {
			if done[tid] {
				continue
			}
			done[tid] = true
			if err := s.attachThread(tid, image.Arch(), triggers); err != nil && !errors.Is(err, unix.ESRCH) {
				return s.explain(err)
			}
		}
		if len(done) == before {
			break
		}
	}
	return nil
}

func (s *events) explain(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return Shortage{errors.New("perf events need a few descriptors for each thread on each CPU; raise ulimit -n")}
	case s.Event != nil:
		return s.Event.Explain(err)
	}
	return perfring.Explain(err)
}

func (s *events) attachThread(tid int, a *arch.Arch, triggers []event.Trigger) error {
	for _, cpu := range s.rings.cpus {
		if _, err := s.open(s.changes, tid, cpu.number, cpu.changes); err != nil {
			return err
		}
		for _, trigger := range triggers {
			// It must not fire before it has its filter.
			attr := s.sampling(&trigger.Attr)
			attr.Bits |= unix.PerfBitDisabled
			one, err := s.open(attr, tid, cpu.number, cpu.samples)
			if err != nil {
				return err
			}
			one.arch = a
			if err := s.start(one, &trigger); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *events) open(attr perfevent.Attr, tid, cpu int, into *perfring.Ring) (*opened, error) {
	if s.spare == 0 {
		return nil, unix.EMFILE
	}
	fd, err := perfring.Open(attr, tid, cpu)
	if err != nil {
		return nil, err
	}
	s.spare--
	one := &opened{fd: fd, tid: tid, period: attr.Sample}
	s.all = append(s.all, one)
	return one, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, into.FD)
}

func (s *events) start(one *opened, trigger *event.Trigger) error {
	id, err := perfring.ID(one.fd)
	if err != nil {
		return err
	}
	s.byID[id] = one
	if trigger.Filter != "" {
		err = perfring.SetFilter(one.fd, trigger.Filter)
	}
	if err != nil || trigger.Attr.Bits&unix.PerfBitDisabled != 0 {
		return err
	}
	return unix.IoctlSetInt(one.fd, unix.PERF_EVENT_IOC_ENABLE, 0)
}

func (s *events) hasFastClock() bool { return len(s.clocks) > 1 }

// counted returns the time on a CPU that the clocks have counted.
func (s *events) counted() time.Duration {
	counted, _ := s.totals()
	return time.Duration(counted)
}

// setPace chooses the fast clock or the usual one, for all threads.
func (s *events) setPace(fast bool) {
	if !s.hasFastClock() {
		return
	}
	for _, one := range s.byID {
		request := uint(unix.PERF_EVENT_IOC_DISABLE)
		if fast == (one.period == uint64(fastPeriod)) {
			request = unix.PERF_EVENT_IOC_ENABLE
		}
		_ = unix.IoctlSetInt(one.fd, request, 0) // This cannot fail on an open event.
	}
}

// totals returns what the events have counted, and how many samples the kernel
// has dropped. Before Linux 6.0 it does not tell the latter.
func (s *events) totals() (counted, lost uint64) {
	for _, one := range s.byID {
		var data [16]byte
		_, _ = unix.Read(one.fd, data[:]) // What it does not fill in is 0.
		counted += decode.Uint(data[:], 0, 8)
		lost += decode.Uint(data[:], 8, 8)
	}
	return counted, lost
}

func (s *events) close() {
	for _, one := range s.all {
		_ = unix.Close(one.fd)
	}
	s.all = nil
	clear(s.byID)
	s.rings.close()
}

// stop ends the sampling, and leaves the events open.
func (s *events) stop() {
	for _, one := range s.byID {
		_ = unix.IoctlSetInt(one.fd, unix.PERF_EVENT_IOC_DISABLE, 0) // This cannot fail on an open event.
	}
	clear(s.byID)
}
