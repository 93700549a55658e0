// Package live is a running process as a source. It decides for each thread
// whether to stop it or to read it in place; docs/safety.md has the rules.
package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
	"gostack/ptrace"
)

// The errors of package source, under shorter names.
var (
	ErrGone     = source.ErrGone
	ErrReplaced = source.ErrReplaced
)

// A Process is one image of a running process: it ends at the next execve.
type Process struct {
	PID  int
	Stat procfs.Stat
	// Dir is its directory of /proc, and Tasks the directory of its threads.
	Dir, Tasks procfs.Dir

	arch   *arch.Arch
	auxv   source.Auxv
	memory *ptrace.Memory
	root   func() *rootfs.Root
	// nested says whether the process is in a PID namespace below ours.
	nested func() bool
	spared sparedThreads
	// launched is set once the process is known to be past its launch.
	launched atomic.Bool
}

// Leader returns the process that a thread id belongs to.
func Leader(tid int) (int, error) {
	dir, err := procfs.Open(tid)
	if err != nil {
		return 0, missing(err)
	}
	defer dir.Close()
	for range handoverTries {
		if pid := int(dir.Status().Number("Tgid")); pid != 0 {
			return pid, nil
		}
	}
	return 0, missing(os.ErrNotExist)
}

// Open opens a process. Its errors complete the sentence "cannot dump PID: ".
func Open(pid int) (*Process, error) {
	if pid == os.Getpid() {
		return nil, errors.New("it is gostack itself; give the id of another process")
	}
	dir, err := procfs.Open(pid)
	if err != nil {
		return nil, missing(err)
	}
	p := &Process{PID: pid, Dir: dir, Tasks: -1}
	p.root = sync.OnceValue(p.openRoot)
	p.nested = sync.OnceValue(func() bool { return len(strings.Fields(p.Dir.Status().Get("NSpid"))) > 1 })
	// In the middle of execve a process has no auxiliary vector for a moment.
	for attempt := 0; ; attempt++ {
		err = p.attach()
		passing := errors.Is(err, ErrReplaced) || errors.Is(err, errNoThread)
		if !passing || attempt == 200 {
			break
		}
		pause(100 * time.Microsecond)
	}
	if errors.Is(err, errNoThread) {
		err = goneError(fmt.Sprintf("its threads have exited from user space, and are ending in the kernel; see %s", procfs.Path(pid, "task/*/stack")))
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Process) attach() (err error) {
	if p.Tasks < 0 {
		if p.Tasks, err = p.Dir.Sub("task"); procfs.Gone(err) {
			return ErrGone
		} else if err != nil {
			return p.refusal(err)
		}
	}
	if p.Stat, err = p.mainStat(); err != nil {
		return p.refusal(err)
	}
	if p.Stat.KernelThread() {
		return fmt.Errorf("it is a kernel thread, which has no user stack; see %s", procfs.Path(p.PID, "stack"))
	}
	if p.Stat.ProcessDead() {
		return zombie(p.Stat)
	}
	if p.memory != nil {
		p.memory.Close()
		p.memory = nil
	}
	err = p.throughLiveThread(func(dir procfs.Dir) (err error) {
		if p.memory, err = ptrace.OpenMemory(dir); err == nil {
			p.auxv, err = dir.Read("auxv")
		}
		return err
	})
	if errors.Is(err, errNoThread) {
		return errNoThread
	}
	if procfs.Gone(err) || err == nil && (p.Entry() == 0 || !p.memory.Alive()) {
		return ErrReplaced // or it is exiting, which the next attempt will see
	}
	if err != nil {
		return p.refusal(err)
	}
	return p.chooseArch()
}

func (p *Process) chooseArch() error {
	wide, narrow := arch.AMD64, arch.I386
	if runtime.GOARCH == "arm64" || runtime.GOARCH == "arm" {
		wide, narrow = arch.ARM64, arch.ARM
	}
	switch {
	case p.auxv.Word() != 8:
		p.arch = narrow
	case strconv.IntSize == 32:
		return fmt.Errorf("it is a 64-bit process and this is a 32-bit gostack; use the %s build", wide.Name)
	default:
		p.arch = wide
	}
	return nil
}

// throughLiveThread calls read with the directory of a thread that has not
// exited. Once the main thread has, the process's own files are empty.
func (p *Process) throughLiveThread(read func(procfs.Dir) error) error {
	if stat, err := p.threadStat(p.PID); err != nil || !stat.Exiting() {
		return read(p.Dir)
	}
	tids, err := p.TIDs()
	for _, tid := range tids {
		// Only /proc/TID has map_files. The check after it shows that it is ours.
		dir, openErr := procfs.Open(tid)
		if openErr != nil {
			continue
		}
		var stat procfs.Stat
		if stat, err = p.threadStat(tid); err == nil && !stat.Exiting() {
			if err = read(dir); !procfs.Gone(err) {
				dir.Close()
				return err
			}
		}
		dir.Close()
	}
	return errors.Join(err, errNoThread)
}

// Close releases the process's files. Nothing may be using it.
func (p *Process) Close() {
	if p.memory != nil {
		p.memory.Close()
	}
	if p.Tasks >= 0 {
		p.Tasks.Close()
	}
	p.Dir.Close()
}

// Check returns ErrGone or ErrReplaced once the image has ended.
func (p *Process) Check() error {
	var auxv []byte
	err := p.throughLiveThread(func(dir procfs.Dir) (err error) {
		auxv, err = dir.Read("auxv")
		return err
	})
	// After a child of vfork calls execve, its old memory lives on in its parent.
	if err == nil && bytes.Equal(auxv, p.auxv) && p.memory.Alive() {
		return nil
	}
	return p.ending()
}

// ending tells an exit from an execve.
func (p *Process) ending() error {
	if stat, err := p.mainStat(); err != nil || stat.Exiting() && stat.Threads <= 1 {
		return ErrGone
	}
	return ErrReplaced
}

// handoverTries is how often to look for a main thread. When another thread
// calls execve and takes its place, a look can find none, or the remains of the old one.
const handoverTries = 3

// mainStat reads the main thread's stat file. The process's own adds up all
// its threads, which is slow.
func (p *Process) mainStat() (stat procfs.Stat, err error) {
	for range handoverTries {
		if stat, err = p.threadStat(p.PID); err == nil && stat.Threads > 0 {
			break
		}
	}
	return stat, err
}

// TIDs implements source.Source. They are in order.
func (p *Process) TIDs() ([]int, error) { return p.Tasks.Numbers(".") }

// Arch implements source.Source.
func (p *Process) Arch() *arch.Arch { return p.arch }

// Entry implements source.Source.
func (p *Process) Entry() uint64 { return p.auxv.Get(source.AuxEntry) }

// InnerID implements source.Source.
func (p *Process) InnerID(tid int) int {
	if !p.nested() {
		return tid
	}
	return p.threadStatus(tid).InnerID()
}

// Nested reports whether the process knows threads by other ids than we do.
func (p *Process) Nested() bool { return p.nested() }

// Uptime implements source.Source.
func (p *Process) Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	offset := func(dir procfs.Dir, name string) time.Duration {
		seconds, _, _ := strings.Cut(procfs.Fields(dir.Text(name)).Get("monotonic"), " ")
		n, _ := strconv.ParseInt(seconds, 10, 64)
		return time.Duration(n) * time.Second
	}
	return time.Duration(now.Nano()) + offset(p.Dir, "timens_offsets") - offset(procfs.Root, "/proc/self/timens_offsets")
}

// Dead reports whether the image's memory is gone. If so, every thread that
// Capture has handed over was read before the end.
func (p *Process) Dead() bool { return !p.memory.Alive() }

// ReadAt implements source.Source.
func (p *Process) ReadAt(b []byte, addr uint64) int { return p.memory.ReadAt(b, addr) }

// Mappings implements source.Source.
func (p *Process) Mappings() (source.Mappings, error) {
	var data []byte
	err := p.throughLiveThread(func(dir procfs.Dir) (err error) {
		data, err = dir.Read("maps")
		return err
	})
	if ended := p.Check(); ended != nil {
		return nil, ended
	}
	if err != nil {
		return nil, p.refusal(err)
	}
	return source.ParseMaps(data), nil
}
