package javathread

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/target/trace"
	"gostack/internal/waits"
	"gostack/stack"
)

// The VM's tables say nothing of safepoints, so these go by its symbols, which
// nearly every build keeps.
const synchronizer = "_ZN20SafepointSynchronize"

// A role is the part that a thread has in a safepoint, or in the VM's end.
type role uint8

const (
	noRole role = iota
	// atSafepoint is a Java thread's that has stopped for one, and startsSafepoint the VM thread's.
	atSafepoint
	startsSafepoint
	// asksVM is that of a thread which waits for the VM thread to do something, such as to collect.
	asksVM
	// endsVM is the main thread's, once main has returned.
	endsVM
)

// roleOf goes by the innermost native frames.
func (r *Reader) roleOf(walked *trace.Trace) role {
	const depth = 10
	found, known := r.roles[walked]
	if known {
		return found
	}
	for _, p := range walked.Places[:min(len(walked.Places), depth)] {
		if !r.isInLibrary(p) {
			continue
		}
		name, _, _ := r.process.Space().Function(p.Lookup())
		switch {
		case strings.HasPrefix(name, synchronizer+"5block"):
			found = atSafepoint
		case strings.HasPrefix(name, synchronizer+"5begin"):
			found = startsSafepoint
		case strings.HasPrefix(name, "_ZN8VMThread7execute"), strings.HasPrefix(name, "_ZN8VMThread19wait_until_executed"):
			found = cmp.Or(found, asksVM)
		case strings.HasPrefix(name, "_ZN7Threads10destroy_vm"):
			found = cmp.Or(found, endsVM)
		}
	}
	r.roles[walked] = found
	return found
}

// A safepoint is what one round found of the VM's wish to stop all threads.
type safepoint struct {
	// late are the threads that have yet to stop.
	late []stack.Party
}

// safepointWait returns the wait of a thread that has a role, or nil. It is never
// part of a verdict, since a late thread may be only slow.
func (r *Reader) safepointWait(tid int, part role) *waits.RuntimeWait {
	if r.safepoint == nil {
		r.safepoint = &safepoint{late: r.lateThreads()}
	}
	late := r.safepoint.late
	// A thread that is late itself was captured at an earlier safepoint.
	if slices.Contains(late, stack.Party{TID: tid}) {
		late = nil
	}
	if part != atSafepoint && len(late) == 0 {
		return nil
	}
	return &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitSafepoint}, Holders: late}}
}

// lateThreads returns those that run Java or the VM's code while the VM waits for all to stop.
func (r *Reader) lateThreads() []stack.Party {
	const synchronizing, lateAfter = 1, 2 * time.Millisecond
	if r.safepoints == nil {
		r.safepoints = &[2]vmstructs.Field{r.variable(synchronizer + "6_stateE"), r.variable(synchronizer + "18_safepoint_counterE")}
	}
	state, counter := r.safepoints[0], r.safepoints[1]
	before := r.read.Static(counter)
	if !state.Found || r.read.Static(state) != synchronizing {
		return nil
	}
	if r.observes.Load() {
		// A healthy VM is here for some microseconds at each pause, and that is not worth a word.
		time.Sleep(lateAfter)
	}
	var late []stack.Party
	for _, thread := range r.currentRoster().members {
		// The lowest bit is set while a thread leaves a state.
		now := r.read.Get(thread.addr, r.layout.state) &^ 1
		if now == r.layout.inJava || now == r.layout.inVM && !r.hasArrived(thread.tid) {
			late = append(late, stack.Party{TID: thread.tid})
		}
	}
	if r.read.Static(state) != synchronizing || r.read.Static(counter) != before {
		return nil
	}
	slices.SortFunc(late, byTID)
	return late
}

// hasArrived reports whether a thread was captured at a safepoint. Java 8 has it
// as in the VM while it waits for the lock of the safepoint itself.
func (r *Reader) hasArrived(tid int) bool {
	t := r.threads[tid]
	return t != nil && t.trace != nil && r.roleOf(t.trace) == atSafepoint
}

// variable returns an int that the VM does not export.
func (r *Reader) variable(name string) vmstructs.Field {
	symbol, found := r.library.File.Defined(name)
	if !found {
		return vmstructs.Field{}
	}
	return vmstructs.Field{Offset: symbol.Start + r.library.Bias, Size: 4, Found: true}
}

// endWait returns the wait of the thread that will end the VM when only daemons are
// left, or nil. It is never part of a verdict, since any thread may call System.exit.
func (r *Reader) endWait(tid int) *waits.RuntimeWait {
	var holders []stack.Party
	steady := r.settle(func(v *heap.View) {
		holders = nil
		for _, m := range r.currentRoster().members {
			thread := v.Held(m.addr, r.layout.object)
			if m.tid != tid && statusOf(v, thread).has(alive) && !isDaemon(v, thread) && r.stands(m) {
				holders = append(holders, stack.Party{TID: m.tid})
			}
		}
	})
	if !steady || holders == nil {
		return nil
	}
	slices.SortFunc(holders, byTID)
	return &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitNonDaemons}, Holders: holders}}
}

func byTID(a, b stack.Party) int { return cmp.Compare(a.TID, b.TID) }

// waitOfOther is WaitOf for a thread that is not Java's.
func (r *Reader) waitOfOther(tid int) runtimes.ThreadWait {
	walked := r.others[tid]
	if walked == nil || !r.isOfVM(walked) {
		return runtimes.ThreadWait{}
	}
	result := runtimes.ThreadWait{Inert: true}
	if r.roleOf(walked) == startsSafepoint {
		result.Wait = r.safepointWait(tid, startsSafepoint)
	}
	return result
}

// isOfVM reports whether the VM has started a thread: the C library has at most two frames outward of its own.
func (r *Reader) isOfVM(walked *trace.Trace) bool {
	outermost := walked.Places[max(len(walked.Places)-3, 0):]
	return walked.End == stack.Complete && slices.ContainsFunc(outermost, r.isInLibrary)
}

func (r *Reader) isInLibrary(p trace.Place) bool {
	return p.Module != nil && p.Module.Start == r.library.Start
}

// serviceLoops are the methods in which the JDK's own threads wait for something to clean up or to wake.
var serviceLoops = [...][2]string{
	{"java.lang.ref.Reference$ReferenceHandler", "run"},
	{"java.lang.ref.Finalizer$FinalizerThread", "run"},
	{"jdk.internal.ref.CleanerImpl", "run"},
	{virtualClass, "unblockVirtualThreads"},
}

// isInert reports whether a Java thread is one of the VM's, which ends no wait of the program's.
func isInert(t *Thread) bool {
	if t.seen.sp == 0 {
		// It has no Java frames, and sleeps in the VM. One that JNI has attached may do so for a monitor.
		return t.blocked && t.seen.pending == 0
	}
	return slices.ContainsFunc(serviceLoops[:], func(loop [2]string) bool { return isIn(t.frames(), loop[0], loop[1]) })
}
