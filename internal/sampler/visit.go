package sampler

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/live"
	"gostack/internal/source"
	"gostack/stack"
)

// An interrupt from another CPU takes microseconds to arrive, and any return
// from a system call in that time takes the stop first. A thread that makes
// many short calls would nearly always be seen in one. So a tracer visits a
// busy thread: it moves to that thread's CPU and naps there. The timer that
// wakes it preempts the thread at an arbitrary instruction, where it then stops.
const (
	// busyLoad is the share of a CPU from which a thread is visited.
	busyLoad = 0.05
	// visitTime is about how long a visit takes, of which a tick has only so much.
	visitTime = 500 * time.Microsecond
	// shortestNap lets the thread get going again after our arrival.
	shortestNap = 60 * time.Microsecond
	// shortSlice asks the scheduler to run us as soon as we wake (Linux 6.12).
	shortSlice = 100 * time.Microsecond
)

// visits plans one tick's visits, and adds up its pauses.
type visits struct {
	mu sync.Mutex
	// cpus has the last CPU of each thread to visit, and room how many more fit.
	cpus map[int]int
	room int
	// away has the tracers that are on a visit, by their own thread id.
	away           map[int]*visit
	pause, longest time.Duration
	// late is the recent share of naps from which we woke late. A scheduler that
	// lets us wait until the thread blocks would bias the samples far more.
	late float64
}

type visit struct {
	home  unix.CPUSet
	attr  *unix.SchedAttr
	woken time.Time
}

func (v *visits) begin(period time.Duration) {
	if v.cpus == nil {
		v.cpus, v.away = map[int]int{}, map[int]*visit{}
	}
	clear(v.cpus)
	v.room, v.pause, v.longest = int(period/visitTime), 0, 0
	if v.late > 0.5 {
		v.room, v.late = 0, v.late*0.9999
	}
}

func (v *visits) plan(tid, cpu int) {
	if v.room > 0 {
		v.cpus[tid] = cpu
		v.room--
	}
}

func (v *visits) pauses() (totalUS, longestUS int64) {
	return v.pause.Microseconds(), v.longest.Microseconds()
}

// arrive runs on a tracer's own OS thread, just before it stops a thread.
func (v *visits) arrive(tid int) {
	cpu, planned := v.cpus[tid]
	if !planned {
		return
	}
	self := unix.Gettid()
	v.mu.Lock()
	trip := v.away[self]
	v.mu.Unlock()
	if trip == nil {
		if trip = depart(cpu); trip == nil {
			return
		}
	}
	length := shortestNap + rand.N(shortestNap)
	start := time.Now()
	wait := unix.NsecToTimespec(int64(length))
	rawNap(&wait)
	trip.woken = time.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.away[self] = trip
	if v.late *= 0.98; trip.woken.Sub(start) > length+visitTime {
		v.late += 0.02
	}
}

// depart moves the calling thread to a CPU, or returns nil if we may not run there.
func depart(cpu int) *visit {
	trip := &visit{}
	if unix.SchedGetaffinity(0, &trip.home) != nil || !trip.home.IsSet(cpu) {
		return nil
	}
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		eager := *attr
		if eager.Runtime = uint64(shortSlice); unix.SchedSetAttr(0, &eager, 0) == nil {
			trip.attr = attr
		}
	}
	var there unix.CPUSet
	there.Set(cpu)
	_ = unix.SchedSetaffinity(0, &there) // without it the sample is only less fair
	return trip
}

// leave ends any visit of the calling tracer, and counts the thread's pause.
func (v *visits) leave(t *source.Thread) {
	self := unix.Gettid()
	v.mu.Lock()
	trip := v.away[self]
	delete(v.away, self)
	pause := t.Pause
	if trip != nil && t.Capture == stack.Stopped {
		pause = time.Since(trip.woken) // we had its CPU from then on
	}
	v.pause, v.longest = v.pause+pause, max(v.longest, pause)
	v.mu.Unlock()
	if trip != nil {
		_ = unix.SchedSetaffinity(0, &trip.home)
		if trip.attr != nil {
			_ = unix.SchedSetAttr(0, trip.attr, 0)
		}
	}
}

// A visitor is a live process whose captures make the planned visits.
type visitor struct {
	*live.Process
	visits *visits
}

// Capture implements source.Source. Under --stop each, a plan's Select and
// Visit run on the tracer, before and after the stop.
func (v visitor) Capture(ctx context.Context, plan *source.Plan) error {
	visiting := *plan
	visiting.Select = func(tid int, name string) bool {
		if plan.Select != nil && !plan.Select(tid, name) {
			return false
		}
		v.visits.arrive(tid)
		return true
	}
	visiting.Visit = func(t *source.Thread) bool {
		v.visits.leave(t)
		return plan.Visit(t)
	}
	return v.Process.Capture(ctx, &visiting)
}

// rawNap keeps our processor, so that the Go scheduler has no part in the wake-up.
func rawNap(wait *unix.Timespec) {
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(wait)), 0, 0)
}
