package dump

import (
	"context"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// unreachable is a process that cannot be opened again, and whose threads cannot be looked at.
type unreachable struct {
	source.Kernel
	resumeErr error
}

func (unreachable) Proc() procfs.Process { return procfs.Process{PID: 12, Dir: -1, Tasks: -1} }
func (unreachable) Check() error         { return nil }
func (unreachable) Suspend()             {}
func (u unreachable) Resume() error      { return u.resumeErr }
func (unreachable) Close()               {}

// idler is a language with one goroutine, which never runs.
type idler struct{ runtimes.Absent }

func (idler) HasTasks() bool                 { return true }
func (idler) Look(context.Context)           {}
func (idler) Progress(uint64) stack.Progress { return stack.HasNotRun }

func (i idler) Tasks(_ context.Context, each func(runtimes.Task)) error {
	each(runtimes.Task{TaskID: runtimes.TaskID{Kind: &runtimes.TaskKind{}, ID: 1}, Trace: trace.NotCaptured, Watcher: i})
	return nil
}

func watchUnreachable(t *testing.T, resumeErr error) *stack.Process {
	t.Helper()
	image := fakeProcess().Image()
	image.Kernel = unreachable{resumeErr: resumeErr}
	plug := func(runtimes.Process) runtimes.Runtime { return idler{} }
	session := target.NewSession(target.Options{Runtimes: []runtimes.Plug{plug}}, func(string) {})
	d := &dump{Request: Request{Watch: time.Millisecond, NoArgs: true, Sample: gauges.Set{Thread: resumeErr != nil}}, session: session}
	process := session.Follow(12, func(int) (source.Image, error) { return image, nil })
	d.readings = []*reading{{dump: d, header: stack.Process{PID: 12}, live: process, suspends: true}}
	snapshot, failures := d.run(t.Context(), (*reading).readLive)
	if len(failures) > 0 {
		t.Fatal(failures)
	}
	return snapshot.Processes[0]
}

func TestWhatCannotBeWatchedIsNotSaidToHaveExited(t *testing.T) {
	for resumeErr, notes := range map[error][]string{
		unix.EMFILE: {"it could not be watched: too many open files", "its waits could not be read: too many open files"},
		nil:         {"it could not be watched: open 10/status: bad file descriptor"},
	} {
		p := watchUnreachable(t, resumeErr)
		if p.Threads[0].Watch != nil || p.Goroutines[0].Watch != nil || !slices.Equal(p.Notes, notes) {
			t.Errorf("%v: got %+v, %+v and the notes %q", resumeErr, p.Threads[0].Watch, p.Goroutines[0].Watch, p.Notes)
		}
	}
}

func TestGoroutinesExitWithASuspendedProcess(t *testing.T) {
	p := watchUnreachable(t, source.ErrGone)
	if p.Threads[0].Watch.Progress != stack.Exited || p.Goroutines[0].Watch.Progress != stack.Exited {
		t.Errorf("got %+v and %+v", p.Threads[0].Watch, p.Goroutines[0].Watch)
	}
}
