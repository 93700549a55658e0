package leaks

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/source"
	"gostack/stack"
)

// A thread is a runtime.m.
type thread struct {
	innerID           int
	g0, gsignal, curg uint64
	// start is the function value with which it began, or 0.
	start uint64
	// active is set if it may have pointers that are nowhere else. By the
	// runtime's own rules, one that has neither a processor nor a goroutine has
	// none, and nor has one whose goroutine is in a system call or in C.
	active bool
	// captured is set for an active one.
	captured *source.Thread
}

const maxThreads = 1 << 17

func (in *instant) readProcessors() error {
	var ok bool
	if in.processors, ok = in.readPointers(in.allProcessors, maxProcessors); !ok {
		return damaged("its list of processors at %#x cannot be read", in.allProcessors)
	}
	in.processorBytes = in.processorsNow()
	return nil
}

func (in *instant) processorsNow() [][]byte {
	all := make([][]byte, len(in.processors))
	for i, data := range in.readEach(in.Read, in.processors, in.p.size) {
		for _, part := range in.p.monitored {
			clear(decode.Slice(data, part.Start, part.End-part.Start))
		}
		all[i] = data
	}
	return all
}

const ranGoCode = unsettled("a thread that may not be stopped kept waking to run Go code")

// checkProcessors proves that no thread has begun to run Go code. It would have
// had to take a processor, which counts the goroutines that it is given and
// their returns from the kernel or from C, and has the time of its next timer.
func (in *instant) checkProcessors() error {
	if !slices.EqualFunc(in.processorBytes, in.processorsNow(), bytes.Equal) {
		return ranGoCode
	}
	return nil
}

// checkNoneRan adds the threads that had a processor from the start.
func (in *instant) checkNoneRan() error {
	ran := in.still.Ran()
	for _, t := range in.threads {
		if t.captured != nil && slices.Contains(ran, t.captured.TID) {
			return ranGoCode
		}
	}
	return in.checkProcessors()
}

func (in *instant) readThreads() error {
	read := reader(in.Read)
	seen := map[uint64]bool{}
	for _, m := range in.FirstThreads() {
		for m != 0 && !seen[m] {
			seen[m] = true
			data := read.bytes(m, in.m.size)
			if data == nil || len(seen) > maxThreads {
				return damaged("its list of threads breaks off at %#x", m)
			}
			in.threads = append(in.threads, in.parseThread(data))
			m = in.at(data, in.m.next)
		}
	}
	if len(in.threads) == 0 {
		return errors.New("its list of threads was not found")
	}
	for i := range in.threads {
		if t := &in.threads[i]; t.active {
			if err := in.findCapture(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *instant) parseThread(data []byte) thread {
	t := thread{
		innerID: int(decode.Uint(data, in.m.procID, 8)),
		g0:      in.at(data, in.m.g0),
		gsignal: in.at(data, in.m.gsignal),
		curg:    in.at(data, in.m.curg),
		start:   in.at(data, in.m.start),
		active:  in.at(data, in.m.p) != 0,
	}
	if t.curg != 0 {
		curg := in.readG(t.curg)
		t.active = !curg.dead() && curg.status != statusSyscall
	}
	return t
}

// tidOf returns our id of a thread, or 0.
func (in *instant) tidOf(t *thread) int {
	if in.tids == nil {
		in.tids = map[int]int{}
		for _, captured := range in.still.Threads() {
			in.tids[in.image.Threads.InnerID(captured.TID)] = captured.TID
		}
	}
	return in.tids[t.innerID]
}

// findCapture checks that all the registers of an active thread are known. Go
// code keeps nothing in a register across a system call.
func (in *instant) findCapture(t *thread) error {
	tid := in.tidOf(t)
	for _, captured := range in.still.Threads() {
		inCall := captured.Capture == stack.InPlace && captured.Call.Name != ""
		if captured.TID == tid && (captured.Capture == stack.Stopped || inCall) {
			t.captured = captured
			return nil
		}
	}
	return unsettled(fmt.Sprintf("LWP %d runs Go code, and its registers could not be read", max(tid, t.innerID)))
}

// withoutMonitor drops the runtime's monitor from some threads. It wakes often,
// but runs no goroutine and no timer, so nothing is gained by stopping it.
func (in *instant) withoutMonitor(tids []int) []int {
	for i := range in.threads {
		t := &in.threads[i]
		if t.start != 0 && in.monitor.Holds(in.at(reader(in.Read).bytes(t.start, in.word), 0)) {
			return slices.DeleteFunc(tids, func(tid int) bool { return tid == in.tidOf(t) })
		}
	}
	return tids
}
