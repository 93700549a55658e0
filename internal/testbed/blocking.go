package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/ptrace"
)

// A BlockingCall is one of the calls in blocking.c.
type BlockingCall struct {
	Name string
	// Endless is set if it has no timeout.
	Endless bool
	// Cut is set if a stop inside it makes it return early, and CutInSandbox if
	// that is so only under seccomp.
	Cut, CutInSandbox bool
}

// BlockingCalls is the table of every kind of blocking call.
var BlockingCalls = []BlockingCall{
	{Name: "nanosleep"}, {Name: "sleep"}, {Name: "sleep_until"}, {Name: "futex"}, {Name: "futex_until"},
	{Name: "poll"}, {Name: "ppoll"}, {Name: "ppoll_frozen"}, {Name: "ppoll_sticky"},
	{Name: "pselect"}, {Name: "pselect_frozen"}, {Name: "select_frozen"},
	{Name: "epoll_wait"}, {Name: "epoll_pwait"}, {Name: "epoll_pwait2"},
	{Name: "sigtimedwait"}, {Name: "semtimedop"}, {Name: "mq_receive"}, {Name: "timerfd"},
	{Name: "io_getevents"}, {Name: "ring_wait"}, {Name: "ring_submit", CutInSandbox: true},
	{Name: "accept"}, {Name: "accept4"}, {Name: "connect"},
	{Name: "read"}, {Name: "readv"}, {Name: "preadv2"}, {Name: "recv"}, {Name: "recvmsg"}, {Name: "recvmmsg"},
	{Name: "write"}, {Name: "writev"}, {Name: "pwritev2"}, {Name: "send"}, {Name: "sendmsg"}, {Name: "sendmmsg"},
	{Name: "sendfile"}, {Name: "splice_out"}, {Name: "splice_in"},
	{Name: "pause", Endless: true}, {Name: "sigsuspend", Endless: true}, {Name: "sigwaitinfo", Endless: true},
	{Name: "futex_forever", Endless: true}, {Name: "poll_forever", Endless: true}, {Name: "semop", Endless: true},
	{Name: "flock", Endless: true}, {Name: "fcntl", Endless: true}, {Name: "waitpid", Endless: true},
	{Name: "pipe_read", Endless: true}, {Name: "pipe_write", Endless: true, Cut: true},
	{Name: "eventfd", Endless: true}, {Name: "signalfd", Endless: true}, {Name: "inotify", Endless: true},
}

// A Confinement says whether blocking.c runs under a filter that kills it for restart_syscall.
type Confinement string

// The confinements of blocking.c.
const (
	Plain     Confinement = "plain"
	Sandboxed Confinement = "sandboxed"
)

// Blocking is a running blocking.c.
type Blocking struct {
	*Program
	calls []BlockingCall
}

// StartBlocking starts a build of blocking.c on the calls that gostack can keep
// whole in a confinement, and returns once each has been entered.
func StartBlocking(t testing.TB, program string, confinement Confinement, timeout time.Duration, calls []BlockingCall) *Blocking {
	t.Helper()
	b := &Blocking{}
	cmd := exec.Command(program, string(confinement), strconv.FormatInt(timeout.Milliseconds(), 10))
	cmd.Stderr = os.Stderr
	for _, call := range calls {
		if !call.CutInSandbox || confinement == Plain {
			b.calls = append(b.calls, call)
			cmd.Args = append(cmd.Args, call.Name)
		}
	}
	b.Program = Launch(t, cmd)
	b.Expect("ready")
	// Only an orderly exit removes its semaphore.
	t.Cleanup(func() {
		_, _ = fmt.Fprintln(b.input, "quit")
		_ = cmd.Wait()
	})
	slept := map[int]bool{}
	Eventually(t, "every thread has slept", func() bool {
		all := true
		for tid, state := range States(b.PID) {
			slept[tid] = slept[tid] || state == 'S'
			all = all && slept[tid]
		}
		return all
	})
	return b
}

// Rounds fails the test if the program has died or any call has had a wrong
// result. It returns the fewest rounds of any timed call, and those of all.
func (b *Blocking) Rounds() (fewest, total int) {
	b.t.Helper()
	b.Send("")
	report := strings.NewReader(b.Expect("report"))
	var timed []int
	for _, call := range b.calls {
		var rounds, wrong int
		_, err := fmt.Fscan(report, &rounds, &wrong)
		Check(b.t, err)
		if wrong > 0 {
			b.t.Errorf("%s had %d wrong results in %d rounds", call.Name, wrong, rounds)
		}
		if !call.Endless && rounds >= 0 {
			timed = append(timed, rounds)
			total += rounds
		}
	}
	if b.t.Failed() {
		b.t.FailNow()
	}
	if len(timed) == 0 {
		Unsupported(b.t, "the call "+b.calls[0].Name)
	}
	return slices.Min(timed), total
}

// WantStopsUnseen stops every call of a build of blocking.c while it sleeps.
// gostack does that to most of them only when it loses a race, so this is the
// race at its worst, every time.
func WantStopsUnseen(t testing.TB, program string, a *arch.Arch, confinement Confinement, timeout time.Duration) {
	t.Helper()
	// docs/safety.md gives this as the longest wait for completions that is kept whole.
	const longestRingWait = 250 * time.Millisecond
	calls := slices.DeleteFunc(slices.Clone(BlockingCalls), func(call BlockingCall) bool {
		return call.Cut || call.Name == "ring_submit" && timeout >= longestRingWait
	})
	b := StartBlocking(t, program, confinement, timeout, calls)
	for range 2 {
		for tid := range States(b.PID) {
			stopAsleep(t, b.PID, tid, a)
		}
	}
	before, _ := b.Rounds()
	Eventually(t, "every timed call has ended again", func() bool {
		now, _ := b.Rounds()
		return now > before+1
	})
}

func stopAsleep(t testing.TB, pid, tid int, a *arch.Arch) {
	t.Helper()
	var err error
	Eventually(t, "the thread sleeps", func() bool {
		var stat procfs.Stat
		stat, err = procfs.Root.Stat(procfs.Path(pid, "task/"+strconv.Itoa(tid)+"/stat"))
		return stat.State != 'R'
	})
	// The thread of a call that the kernel lacks has ended.
	if procfs.Gone(err) {
		return
	}
	ptrace.Run(func(tracer *ptrace.Tracer) {
		var held *ptrace.Held
		if held, err = tracer.Interrupt(pid, tid); err == nil {
			_, err = held.Registers(a, patience)
			held.Release()
		}
	})
	Check(t, err)
}
