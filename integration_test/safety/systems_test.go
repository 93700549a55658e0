package safety_test

import (
	"os/exec"
	"testing"
	"time"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestKernelWhoseWaitidCannotSeeThreads(t *testing.T) {
	old := tb.Compile(t, "gcc", "oldwaitid.c", "-O2")
	target := tb.StartBlocking(t, tb.Compile(t, "gcc", "blocking.c", "-O2"), tb.Plain, 10*time.Millisecond, tb.BlockingCalls)
	for _, mode := range []string{"each", "all"} {
		r := tb.Finish(t, exec.Command(old, tb.Gostack(t), "-f", "json", "--no-lines", "--stop", mode, target.ID()))
		thread := tb.Thread(t, tb.Parse(t, r.OK(t)).Processes[0], "pause")
		tb.WantWhole(t, thread, "in_pause", "repeat")
		if thread.Capture != stack.Stopped {
			t.Errorf("--stop %s: the thread was %s: %s", mode, thread.Capture, thread.Note)
		}
		target.Rounds()
	}
}

// withoutSyscallFiles runs gostack in a mount namespace of its own, in which the
// directory of each of the target's threads has every file but syscall.
const withoutSyscallFiles = `scratch=$1 pid=$2; shift 2
mount -t tmpfs none "$scratch"; mkdir "$scratch/real"; mount --bind /proc/$pid/task "$scratch/real"
for real in "$scratch"/real/*; do
	copy=$scratch/task/${real##*/}; mkdir -p "$copy"; ln -s "$real"/* "$copy"; rm "$copy/syscall"
done
mount --bind "$scratch/task" /proc/$pid/task
exec "$@" $pid`

func TestSystemWithoutSyscallFiles(t *testing.T) {
	tb.NeedRoot(t)
	if exec.Command(tb.Tool(t, "unshare"), "--mount", "true").Run() != nil {
		tb.Unsupported(t, "mount namespaces")
	}
	calls := []tb.BlockingCall{{Name: "futex"}, {Name: "epoll_wait"}}
	target := tb.StartBlocking(t, tb.Compile(t, "gcc", "blocking.c", "-O2"), tb.Plain, time.Hour, calls)
	tb.AwaitAsleep(t, target.PID, 0)
	r := tb.Finish(t, exec.Command("unshare", "--mount", "sh", "-ec", withoutSyscallFiles, "sh", tb.TempDir(t), target.ID(), tb.Gostack(t), "-f", "json"))
	p := tb.Parse(t, r.OK(t)).Processes[0]
	tb.WantWhole(t, tb.Thread(t, p, "futex"), "in_futex", "repeat")
	if thread := tb.Thread(t, p, "epoll_wait"); thread.State != "sleeping" || thread.End != stack.NotCaptured {
		t.Errorf("got %+v", thread)
	}
	tb.WantText(t, r.Stderr, "does not show /proc/PID/syscall")
	target.Rounds()
}
