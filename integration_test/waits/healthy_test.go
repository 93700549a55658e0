package waits_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func healthy(t *testing.T, flags ...string) string {
	t.Helper()
	return compile(t, "gcc", "healthy.c", append(flags, "-O2")...)
}

// wantMainWait checks a dump that has no verdict, though its main thread waits.
func wantMainWait(t *testing.T, s *stack.Snapshot, kind stack.WaitKind) {
	t.Helper()
	tb.WantNoVerdict(t, s)
	if w := s.Processes[0].Threads[0].Wait; w == nil || w.Kind != kind {
		t.Fatalf("want a wait of the kind %s, got %+v", kind, w)
	}
}

func TestWaitsThatCanEndAreNoDeadlock(t *testing.T) {
	for _, mode := range []string{"timed", "forked", "flock-helper", "flock-alarm", "pipe-reader", "own-pipe-handler"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			target, _, _ := startTree(t, stuck(t, "-m64"), mode)
			tb.WantNoVerdict(t, tb.Snapshot(t, "--tree", target.ID()))
		})
	}
}

func TestIdleServersGetNoVerdict(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *tb.Program{
		"redis-server": func(t *testing.T) *tb.Program { server, _ := tb.Redis(t); return server },
		"mariadbd":     func(t *testing.T) *tb.Program { return tb.MariaDB(t, 3) },
		"node":         func(t *testing.T) *tb.Program { return tb.Node(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb.NeedRoot(t)
			tb.HideLibcDebugFile(t)
			target := start(t)
			for range 10 {
				tb.WantNoVerdict(t, tb.Snapshot(t, "--no-lines", target.ID()))
			}
		})
	}
}

// BenchmarkNoFalseVerdict is the long form.
func TestContentionIsNoDeadlock(t *testing.T) {
	for _, name := range tb.Contended {
		t.Run(name, func(t *testing.T) {
			target := tb.StartContended(t, name)
			dumps, holders := 0, 0
			tb.Eventually(t, "enough waits with a holder were seen", func() bool {
				s := tb.Snapshot(t, "--no-lines", "--tree", target.ID())
				tb.WantNoVerdict(t, s)
				dumps++
				holders += tb.CountHolders(s)
				return dumps >= 50 && holders >= 5
			})
		})
	}
}

func TestSelfPipeOfARealTimeHandlerIsNoDeadlock(t *testing.T) {
	t.Parallel()
	wantMainWait(t, tb.Snapshot(t, tb.StartAsleep(t, healthy(t), "real-time").ID()), stack.WaitPipeData)
}

func TestLocalSemaphoreIsNoRefusedMutex(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		s := tb.Snapshot(t, tb.StartAsleep(t, healthy(t, bits), "local-semaphore").ID())
		tb.WantNoVerdict(t, s)
		if w := s.Processes[0].Threads[0].Wait; w.Kind == stack.WaitMutex {
			t.Errorf("%s: got %+v", bits, w)
		}
	}
}

func TestHiddenWriterIsNoDeadlock(t *testing.T) {
	for _, mode := range []string{"hidden-child", "hidden-orphan"} {
		for hidepid := range 3 {
			t.Run(fmt.Sprintf("%s hidepid=%d", mode, hidepid), func(t *testing.T) {
				t.Parallel()
				needNamespaces(t)
				target := tb.Launch(t, fixtures.Unprivileged(t, healthy(t), mode))
				target.Expect("ready")
				tb.AwaitAsleep(t, target.PID, 0)
				// Before Linux 5.8 all mounts of one /proc shared their options.
				if !separateProcMounts(t) {
					tb.Unsupported(t, "Linux 5.8")
				}
				const script = `mount -t proc -o hidepid="$0" proc /proc; exec "$@"`
				dump := exec.Command("unshare", "--mount", "sh", "-ec", script, strconv.Itoa(hidepid),
					tb.Tool(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", tb.Gostack(t), "-f", "json", target.ID())
				wantMainWait(t, tb.Parse(t, tb.Finish(t, dump).OK(t)), stack.WaitPipeData)
			})
		}
	}
}

// separateProcMounts tries an option that came with them, in a PID namespace of its own.
func separateProcMounts(t *testing.T) bool {
	t.Helper()
	return exec.Command(tb.Tool(t, "unshare"), "--pid", "--mount", "--fork", "mount", "-t", "proc", "-o", "subset=pid", "proc", "/proc").Run() == nil
}

func TestJoinOfGlibc243NamesTheRightThread(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		tb.Unsupported(t, "x86-64")
	}
	s := tb.Snapshot(t, inPIDNamespace(t, healthy(t), "new-join").ID())
	wantMainWait(t, s, stack.WaitExit)
	p := s.Processes[0]
	if got, want := p.Threads[0].Wait.Object, fmt.Sprint("the exit of LWP ", tb.Thread(t, p, "third").TID); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestOwnerInAnotherPIDNamespaceIsUnknown(t *testing.T) {
	t.Parallel()
	waiter := sleepingChildren(t, inPIDNamespace(t, healthy(t), "two-namespaces"))[0]
	wantMainWait(t, tb.Snapshot(t, strconv.Itoa(waiter)), stack.WaitMutex)
}
