package poll

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/stack"
)

// An interrupt from another CPU takes microseconds to arrive, and any return
// from a system call in that time takes the stop first. A thread that makes
// many short calls would nearly always be seen in one. So a tracer visits such
// a thread: it moves to that thread's CPU and naps there. The timer that wakes
// it preempts the thread at an arbitrary instruction, where it then stops.
// That costs the thread a few times more, so one that mostly computes is spared.
const (
	// visitTime is about how long a visit takes, of which a tick has only so much.
	visitTime = 500 * time.Microsecond
	// Our arrival delays the thread, and so sets its phase. A nap lets it get
	// going again, and is as random as the tick has time for.
	shortestNap, longestNap = 60 * time.Microsecond, 3 * time.Millisecond
	maxNaps                 = 6
)

// visits plans one tick's visits, and adds up its pauses.
type visits struct {
	allowed unix.CPUSet
	mu      sync.Mutex
	// cpus has the last known CPU of each thread to visit, and room how many more fit.
	cpus   map[int]int
	room   int
	period time.Duration
	// away has the tracers that are on a visit, by their own thread id.
	away map[int]*visit
	// taken has how long a visit kept each thread from its CPU.
	taken          map[int]time.Duration
	pause, longest time.Duration
	// late is the recent share of naps from which we woke late. A scheduler that
	// lets us wait until the thread blocks would bias the samples far more.
	late float64
}

type visit struct {
	home  unix.CPUSet
	woken time.Time
	// left is set once the tracer is off the thread's CPU.
	left bool
}

func (v *visits) begin(period time.Duration) {
	if v.cpus == nil {
		v.cpus = map[int]int{}
		v.away = map[int]*visit{}
		v.taken = map[int]time.Duration{}
	}
	clear(v.cpus)
	clear(v.away) // A tracer that was spent never came home.
	v.period = period
	v.room = int(period / visitTime)
	v.pause = 0
	v.longest = 0
	// While most naps end late there are no visits. The share decays, so that they are tried again.
	if v.late > 0.5 {
		v.room = 0
		v.late *= 0.9999
	}
}

// plan reports whether the tick has time for a visit.
func (v *visits) plan(tid, cpu int) bool {
	if v.room == 0 {
		return false
	}
	v.cpus[tid] = cpu
	v.room--
	return true
}

func (v *visits) pauses() (totalUS, longestUS int64) {
	return v.pause.Microseconds(), v.longest.Microseconds()
}

// arrive runs on a tracer's own OS thread, just before it stops a thread.
func (v *visits) arrive(tasks procfs.Dir, tid int) {
	cpu, planned := v.lastCPU(tid)
	if !planned {
		return
	}
	trip := v.depart()
	for range maxNaps {
		if !v.allowed.IsSet(cpu) {
			break
		}
		var there unix.CPUSet
		there.Set(cpu)
		_ = unix.SchedSetaffinity(0, &there) // Without it the sample is only less fair.
		v.nap(trip)
		// Our arrival may have driven the thread to an idle CPU, or it may have blocked since.
		stat, err := tasks.Stat(strconv.Itoa(tid) + "/stat")
		if err != nil || stat.CPU == cpu && stat.State == 'R' {
			break
		}
		cpu = stat.CPU
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cpus[tid] = cpu
}

// lastCPU returns where a thread is, or was found, if this tick has a visit to it.
func (v *visits) lastCPU(tid int) (cpu int, planned bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	cpu, planned = v.cpus[tid]
	return cpu, planned
}

// depart returns the calling thread's visit, and starts one if there is none.
func (v *visits) depart() *visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	self := unix.Gettid()
	if trip := v.away[self]; trip != nil {
		return trip
	}
	trip := &visit{woken: time.Now()}
	_ = unix.SchedGetaffinity(0, &trip.home) // Where this fails, allowed is empty and we never leave.
	v.away[self] = trip
	return trip
}

func (v *visits) nap(trip *visit) {
	v.mu.Lock()
	planned := len(v.cpus)
	v.mu.Unlock()
	length := shortestNap + rand.N(min(v.period/time.Duration(3*planned), longestNap))
	start := time.Now()
	nap(length)
	trip.woken = time.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.late *= 0.98
	if trip.woken.Sub(start) > length+visitTime {
		v.late += 0.02
	}
}

// trip returns the visit that the calling tracer is on, or nil.
func (v *visits) trip() *visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.away[unix.Gettid()]
}

// leave takes the calling tracer off the CPU that it is visiting, if any, so
// that the thread has that back as soon as it is let go. Home will not do: our
// arrival may have driven the thread there.
func (v *visits) leave(t *source.Thread) {
	trip := v.trip()
	if trip == nil || trip.left {
		return
	}
	trip.left = true
	cpu, _ := v.lastCPU(t.TID)
	elsewhere := v.allowed
	elsewhere.Clear(cpu)
	_ = unix.SchedSetaffinity(0, &elsewhere) // It fails if there is no other CPU.
	if t.Capture == stack.Stopped {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.taken[t.TID] = time.Since(trip.woken)
	}
}

// comeHome ends any visit of the calling tracer.
func (v *visits) comeHome() {
	trip := v.trip()
	if trip == nil {
		return
	}
	_ = unix.SchedSetaffinity(0, &trip.home)
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.away, unix.Gettid())
}

// count adds a capture's pause, which on a visit began when we woke.
func (v *visits) count(t *source.Thread) {
	v.mu.Lock()
	defer v.mu.Unlock()
	pause := max(t.Pause, v.taken[t.TID])
	delete(v.taken, t.TID)
	v.pause += pause
	v.longest = max(v.longest, pause)
}

// A visitor is the threads of a live process, whose captures make the planned visits.
type visitor struct {
	source.Threads
	tasks  procfs.Dir
	visits *visits
}

// Capture implements source.Threads. Under --stop each, a plan's Select and
// Visit run on the tracer, before and after the stop.
func (v visitor) Capture(ctx context.Context, plan *source.Plan) error {
	visiting := *plan
	visiting.Select = func(tid int, name string) bool {
		if plan.Select != nil && !plan.Select(tid, name) {
			return false
		}
		v.visits.arrive(v.tasks, tid)
		return true
	}
	visiting.Visit = func(t *source.Thread) bool {
		v.visits.leave(t)
		v.visits.count(t)
		defer v.visits.comeHome()
		return plan.Visit(t)
	}
	visiting.Follow = func(t *source.Thread) {
		if plan.Follow != nil {
			plan.Follow(t)
		}
		v.visits.leave(t)
	}
	return v.Threads.Capture(ctx, &visiting)
}

// leftKernel reports whether a running thread stopped just after a system call.
func (p *process) leftKernel(t *source.Thread) bool {
	memory := p.image.Image().Memory
	a := memory.Arch()
	var code [4]byte
	memory.ReadAt(code[:], a.CodeAddress(t.Regs.Value(a.PC))-uint64(len(code)))
	return slices.ContainsFunc(a.SyscallCode, func(call string) bool { return strings.HasSuffix(string(code[:]), call) })
}
