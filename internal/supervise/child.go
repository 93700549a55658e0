package supervise

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// A Child is a command that Start has started.
type Child struct {
	PID int

	// adopts says that orphans become our children, and must be collected too.
	adopts   bool
	watching sync.Once
	exited   chan struct{}

	// mu keeps a signal from being sent to an id that has been given up.
	mu        sync.Mutex
	collected bool
	outcome   Outcome
}

// An Outcome is how a command ended.
type Outcome struct {
	// Code is its exit code, or 128 plus Signal.
	Code int
	// Signal is what killed it, or 0.
	Signal   unix.Signal
	TimedOut bool
	// dumped is set if it left a core.
	dumped bool
}

func killedBy(s unix.Signal) Outcome { return Outcome{Code: 128 + int(s), Signal: s} }

// Exited returns a channel that is closed once the command has ended. Until the
// first call, a command that has ended stays in /proc with its last figures.
func (c *Child) Exited() <-chan struct{} {
	c.watching.Do(func() { go c.watch() })
	return c.exited
}

// Outcome says how the command ended, once it has Exited.
func (c *Child) Outcome() Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outcome
}

// Signal signals the command alone, unless it has ended.
func (c *Child) Signal(s unix.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.collected {
		_ = unix.Kill(c.PID, s)
	}
}

// Hidden reports whether /proc does not show the command, as under hidepid when
// it has another user's rights.
func (c *Child) Hidden() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := procfs.Root.Stat(procfs.Path(c.PID, "stat"))
	return err != nil && !c.collected
}

// CatchSignals keeps the signals that do not end us, for PassSignals. Call it
// before a command starts, or one that comes in its first moment is lost.
func CatchSignals() chan os.Signal {
	signals := make(chan os.Signal, signalBacklog)
	ignoredAtStart() // Notify may lose the answer.
	notify(signals, passing())
	return signals
}

// PassSignals passes on to the command what CatchSignals has caught, and will
// catch, but for the signals that the caller keeps for itself.
func (c *Child) PassSignals(signals chan os.Signal, kept ...os.Signal) {
	// Starting the command has ignored again those that our caller had ignored.
	notify(signals, passing())
	go func() {
		for s := range signals {
			if !slices.Contains(kept, s) {
				c.pass(s)
			}
		}
	}()
}

func (c *Child) pass(s os.Signal) {
	if number, ok := s.(unix.Signal); ok && !FromTerminal(s) {
		c.Signal(number)
	}
}

// End gives the command some time to exit, then sends it TERM, and after
// killAfter, KILL. It reports whether the command is gone.
func (c *Child) End(patience, killAfter time.Duration) bool {
	if c.exitsWithin(patience) {
		return true
	}
	c.Signal(unix.SIGTERM)
	c.Signal(unix.SIGCONT) // A stopped process cannot act on TERM.
	if c.exitsWithin(killAfter) {
		return true
	}
	c.Signal(unix.SIGKILL)
	return c.exitsWithin(killTime)
}

func (c *Child) exitsWithin(limit time.Duration) bool {
	select {
	case <-c.Exited():
		return true
	case <-time.After(limit):
		return false
	}
}

// watch collects the command and the orphans. It asks the kernel and never
// /proc, which may hide them or belong to another PID namespace.
func (c *Child) watch() {
	// A process that is being traced can be collected only a moment after its
	// SIGCHLD, and the stop of one hides the exits behind it.
	const lookAgain = 100 * time.Millisecond
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, unix.SIGCHLD)
	defer signal.Stop(changes)
	for {
		pid, state := peek(unix.P_PID, c.PID)
		if state != ended && c.adopts {
			pid, state = peek(unix.P_ALL, 0)
		}
		if state == ended && c.collect(pid) {
			if pid == c.PID && !c.adopts {
				return
			}
			continue
		}
		var again <-chan time.Time
		if state != unchanged {
			again = time.After(lookAgain)
		}
		select {
		case <-changes:
		case <-again:
		}
	}
}

// collect reaps a child that has ended, and reports whether it could.
func (c *Child) collect(pid int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var status unix.WaitStatus
	if got, _ := unix.Wait4(pid, &status, unix.WNOHANG, nil); got != pid {
		return false
	}
	if pid != c.PID || c.collected {
		return true
	}
	c.outcome = Outcome{Code: status.ExitStatus()}
	if status.Signaled() {
		c.outcome = killedBy(status.Signal())
		c.outcome.dumped = status.CoreDump()
	}
	c.collected = true
	close(c.exited)
	return true
}

// A childState is what a child has to report.
type childState int

const (
	unchanged childState = iota
	ended
	// held is a ptrace stop, which belongs to the dump or profile that caused it.
	held
)

// peek finds a child that has something to report, and leaves the report in
// place. An ordinary wait would swallow the ptrace stops that a tracer waits for.
func peek(kind, id int) (pid int, state childState) {
	// This is siginfo_t, whose union unix.Siginfo does not expose.
	var info struct {
		signo, errno, code int32
		_                  [0]uintptr
		pid                int32
		_                  [112]byte
	}
	const lastExitCode = 3 // CLD_DUMPED, which follows CLD_EXITED and CLD_KILLED
	err := unix.Waitid(kind, id, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	switch {
	case err != nil || info.pid == 0:
		return 0, unchanged
	case info.code <= lastExitCode:
		return int(info.pid), ended
	}
	return int(info.pid), held
}
