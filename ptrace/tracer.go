// Package ptrace gets registers and stack bytes out of a live thread, and
// lets it go as it was. It does not decide which threads are safe to stop.
//
// The kernel ties a tracee to the OS thread that seized it, and frees the
// tracee when that thread ends. So tracing runs on disposable threads, and
// whatever goes wrong, the remedy is the same: end the thread.
package ptrace

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/host"
)

// A Tracer stops threads. It belongs to the goroutine that Run gave it to.
type Tracer struct {
	alarm *host.Alarm
	spent bool
	// mu guards held against the reaper.
	mu      sync.Mutex
	held    map[int]*Held
	reaping bool
}

// Run calls work on a disposable OS thread. Work must return promptly once
// the tracer is spent. No thread is traced any more when Run returns.
func Run(work func(*Tracer)) {
	host.PrepareTracing()
	t := &Tracer{held: map[int]*Held{}}
	done := make(chan int)
	go func() {
		runtime.LockOSThread()
		t.alarm = host.StartAlarm()
		work(t)
		t.alarm.Stop()
		if t.holding() == 0 {
			runtime.UnlockOSThread()
		}
		done <- unix.Gettid() // a goroutine that ends while locked ends its thread
	}()
	thread := <-done
	if t.holding() == 0 {
		return
	}
	for unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		time.Sleep(20 * time.Microsecond)
	}
	t.mu.Lock()
	clear(t.held)
	t.mu.Unlock()
	host.AllowSuspension()
}

// Spent reports whether the tracer has a thread that only its own end can free.
func (t *Tracer) Spent() bool { return t.spent }

func (t *Tracer) holding() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.held)
}

// reap runs beside a tracer that holds several threads. If another thread of
// the target calls execve, it kills the held ones and waits for the tracer to
// reap them, holding a lock that the tracer's next seize waits for.
func (t *Tracer) reap() {
	const period = 10 * time.Millisecond
	for {
		time.Sleep(period)
		t.mu.Lock()
		t.reaping = len(t.held) > 0
		if !t.reaping {
			t.mu.Unlock()
			return
		}
		var tids []int
		for tid, h := range t.held {
			if tid != h.pid { // the exit of a main thread is for its parent to collect
				tids = append(tids, tid)
			}
		}
		t.mu.Unlock()
		for _, tid := range tids {
			collectExit(tid)
		}
	}
}
