package supervise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// A StartError says why a command could not start.
type StartError struct {
	Command string
	Err     error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %s: %v", e.Command, e.Err) }

// Missing tells a command that does not exist from one that cannot be executed.
func (e *StartError) Missing() bool {
	return errors.Is(e.Err, errNotFound) || errors.Is(e.Err, fs.ErrNotExist)
}

var errNotFound = errors.New("command not found; check its name and PATH")

// A tree is a command and all that it starts.
type tree struct {
	root *os.Process
	// exit gets the command's exit code.
	exit chan int
}

func start(argv []string, files []*os.File) (*tree, error) {
	// Orphans then become our children: we can find them, and under Yama we may
	// trace them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	root, err := spawn(argv, files)
	if err != nil {
		return nil, &StartError{argv[0], err}
	}
	t := &tree{root: root, exit: make(chan int, 1)}
	go t.reap(exits)
	return t, nil
}

func spawn(argv []string, files []*os.File) (*os.Process, error) {
	path, err := exec.LookPath(argv[0])
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errNotFound
	}
	if err == nil || errors.Is(err, exec.ErrDot) {
		// Descriptors above 2 that we inherited, such as make's job server, stay
		// open by themselves.
		attributes := &os.ProcAttr{Files: files}
		var root *os.Process
		if root, err = os.StartProcess(path, argv, attributes); errors.Is(err, unix.ENOEXEC) && isText(path) {
			root, err = os.StartProcess("/bin/sh", append([]string{"sh", path}, argv[1:]...), attributes) // as execvp does
		}
		if err == nil {
			return root, nil
		}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return nil, err
}

func isText(path string) bool {
	start, err := procfs.Root.ReadLine(path, make([]byte, 128))
	return err == nil && !slices.Contains(start, 0)
}

// reap collects the command and the orphans. A wait for any child would also
// swallow the ptrace stops that a dump is waiting for, so it waits for zombies by id.
func (t *tree) reap(exits <-chan os.Signal) {
	for {
		// A zombie that is being traced can be collected only a moment later.
		retry := time.Duration(0)
		for _, pid := range procfs.ChildrenOf(os.Getpid()) {
			stat, err := procfs.Root.Stat(procfs.Path(pid, "task/"+strconv.Itoa(pid)+"/stat"))
			if err != nil || !stat.Dead() {
				continue
			}
			var status syscall.WaitStatus
			if got, _ := syscall.Wait4(pid, &status, syscall.WNOHANG|unix.WALL, nil); got != pid {
				retry = 100 * time.Millisecond
			} else if pid == t.root.Pid && status.Signaled() {
				t.exit <- 128 + int(status.Signal())
			} else if pid == t.root.Pid {
				t.exit <- status.ExitStatus()
			}
		}
		select {
		case <-exits:
		case <-after(retry):
		}
	}
}

// pids lists the live processes of the tree, the command first.
func (t *tree) pids() []int {
	pids := slices.DeleteFunc(procfs.Descendants(os.Getpid()), func(pid int) bool {
		stat, err := procfs.Root.Stat(procfs.Path(pid, "stat"))
		return err != nil || stat.ProcessDead()
	})
	if i := slices.Index(pids, t.root.Pid); i > 0 {
		pids = slices.Concat(pids[i:], pids[:i])
	}
	return pids
}

func (t *tree) signal(s unix.Signal) { _ = t.root.Signal(s) }

// broadcast signals every process, and continues those that are stopped so
// that they can act on it.
func (t *tree) broadcast(s unix.Signal) {
	for _, pid := range t.pids() {
		_, _ = unix.Kill(pid, s), unix.Kill(pid, unix.SIGCONT)
	}
}

// killTime is how long a process gets to die of KILL.
const killTime = 2 * time.Second

// end sends TERM and then KILL to the whole tree, and returns what survives.
func (t *tree) end(killAfter time.Duration) (left []int) {
	t.broadcast(unix.SIGTERM)
	kill := time.Now().Add(killAfter)
	// Empty twice over, since a listing can miss a process that changes parents.
	for empty := 0; empty < 2 && time.Since(kill) < killTime; time.Sleep(10 * time.Millisecond) {
		if left = t.pids(); len(left) == 0 {
			empty++
		}
		for i := 0; i < len(left) && time.Now().After(kill); i++ {
			_ = unix.Kill(left[i], unix.SIGKILL)
		}
	}
	return left
}
