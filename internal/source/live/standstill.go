package live

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/source"
	"gostack/ptrace"
	"gostack/stack"
)

// A standstill is a group while its tracer holds it. It implements source.Standstill.
type standstill struct {
	*group
	tracer *ptrace.Tracer
}

func (m *member) standsStill() bool { return m.held != nil && m.Capture == stack.Stopped }

func (s standstill) Threads() []*source.Thread {
	var threads []*source.Thread
	for _, m := range s.members {
		if !m.skipped && !m.Gone {
			threads = append(threads, &m.Thread)
		}
	}
	return threads
}

func (s standstill) Vectors(tid int) []byte {
	for _, m := range s.members {
		if m.TID == tid && m.standsStill() {
			return m.held.Vectors(s.process.arch)
		}
	}
	return nil
}

func (s standstill) Ran() []int {
	var ran []int
	for _, m := range s.members {
		if m.standsStill() || m.Gone {
			continue
		}
		now, err := s.process.Tasks.Schedstat(m.TID)
		if err != nil || m.Capture != stack.InPlace || now.Runs != m.Runs {
			ran = append(ran, m.TID)
		}
	}
	tids, _ := s.process.TIDs() // The capture reports a process that has gone.
	for _, tid := range tids {
		if !s.known[tid] {
			ran = append(ran, tid)
		}
	}
	return ran
}

func (s standstill) Catch(tids []int, patience time.Duration) {
	s.addNew()
	loose := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool {
		return m.held != nil || !slices.Contains(tids, m.TID)
	})
	for end := time.Now().Add(patience); len(loose) > 0 && time.Now().Before(end); {
		loose = slices.DeleteFunc(loose, s.tryToHold)
	}
	s.addNew()
	for _, m := range s.members {
		if !m.standsStill() && !m.Gone {
			m.looks = 0
			m.readLate(s.tracer)
		}
	}
}

func (s standstill) addNew() {
	tids, _ := s.process.TIDs() // The capture reports a process that has gone.
	s.add(tids)
}

// tryToHold stops a thread if one look allows that. It returns false if a
// later look may do better.
func (s standstill) tryToHold(m *member) bool {
	m.looks = 0
	switch m.look() {
	case skip, giveUp:
		return true
	case stop:
		m.held = m.interrupt(s.tracer)
		if m.held != nil {
			m.readHeld(m.held)
		}
	case readInPlace:
	}
	return m.held != nil
}

func (s standstill) ReadAt(p []byte, addr uint64) int {
	// The quicker way takes two system calls, which only a long read repays.
	const short = 16 << 10
	if len(p) <= short {
		return s.process.ReadAt(p, addr)
	}
	return s.process.memory.ReadStack(s.process.PID, p, addr)
}

func (s standstill) ReadSpans(p []byte, spans []source.Span) int {
	ranges := make([]unix.RemoteIovec, len(spans))
	for i, span := range spans {
		ranges[i] = unix.RemoteIovec{Base: uintptr(span.Start), Len: int(span.End - span.Start)}
	}
	return s.process.memory.ReadRanges(s.process.PID, p, ranges)
}
