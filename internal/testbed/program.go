package testbed

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gostack/internal/procfs"
)

// A Program is a process that a test started. It is killed, with its process
// group, when the test ends.
type Program struct {
	PID int
	Cmd *exec.Cmd

	t     testing.TB
	input io.WriteCloser
	lines chan string
}

// Nobody is the credential of an ordinary user.
var Nobody = &syscall.Credential{Uid: 65534, Gid: 65534}

// Launch starts a command. Its standard output is read by Expect.
func Launch(t testing.TB, cmd *exec.Cmd) *Program {
	t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	p := &Program{Cmd: cmd, t: t, lines: make(chan string, 1<<16)}
	output, childOutput, err := os.Pipe()
	Check(t, err)
	cmd.Stdout = childOutput
	p.input, err = cmd.StdinPipe()
	Check(t, err)
	Check(t, cmd.Start())
	Check(t, childOutput.Close())
	p.PID = cmd.Process.Pid
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = syscall.Kill(-p.PID, syscall.SIGKILL)
			_ = cmd.Wait()
		}
		_ = output.Close()
	})
	go func() {
		defer close(p.lines)
		scanner := bufio.NewScanner(output)
		for scanner.Buffer(nil, 1<<20); scanner.Scan(); {
			p.lines <- scanner.Text()
		}
	}()
	return p
}

// Start starts a fixture, and waits until it prints "ready".
func Start(t testing.TB, path string, args ...string) *Program {
	t.Helper()
	p := Launch(t, exec.Command(path, args...))
	p.Expect("ready")
	return p
}

// StartAsleep is Start, and then waits until every thread is blocked.
func StartAsleep(t testing.TB, path string, args ...string) *Program {
	t.Helper()
	p := Start(t, path, args...)
	AwaitAsleep(t, p.PID, 0)
	return p
}

// ID returns the process id as an argument.
func (p *Program) ID() string { return strconv.Itoa(p.PID) }

// Send writes a line to the program.
func (p *Program) Send(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.input, line+"\n")
	Check(p.t, err)
}

// Next returns the program's next line.
func (p *Program) Next() string {
	p.t.Helper()
	select {
	case line, open := <-p.lines:
		if !open {
			p.t.Fatalf("%s ended its output early", p.Cmd)
		}
		return line
	case <-time.After(patience):
		p.t.Fatalf("%s printed nothing", p.Cmd)
		return ""
	}
}

// Expect skips lines until one has a mark, and returns what follows the mark.
func (p *Program) Expect(mark string) string {
	p.t.Helper()
	for {
		if _, rest, found := strings.Cut(p.Next(), mark); found {
			return strings.TrimSpace(rest)
		}
	}
}

// States returns the state letter of each thread of a process.
func States(pid int) map[int]byte {
	states := map[int]byte{}
	tids, _ := procfs.Root.Numbers(procfs.Path(pid, "task"))
	for _, tid := range tids {
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "task/"+strconv.Itoa(tid)+"/stat")); err == nil {
			states[tid] = stat.State
		}
	}
	return states
}

// AwaitAsleep waits until all threads of a process but some busy ones have
// been blocked at three looks in a row, and none of them for the disk.
func AwaitAsleep(t testing.TB, pid, busy int) {
	t.Helper()
	Steadily(t, "the threads are asleep", 3, func() bool { return Awake(pid) <= busy })
}

// Awake counts the threads of some processes that run, want to, or wait for the disk.
func Awake(pids ...int) int {
	awake := 0
	for _, pid := range pids {
		for _, state := range States(pid) {
			if state == 'R' || state == 'D' {
				awake++
			}
		}
	}
	return awake
}
