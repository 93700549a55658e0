// Package perfmap is a plug for any JIT that writes /tmp/perf-PID.map, in which
// it names the code that it generates, a line each: start, size and name. It
// only names that code, and leaves the walk through it to frame pointers.
package perfmap

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
)

const hint = "generated code has no names; a JIT can give them in /tmp/perf-PID.map, " +
	"as node does for WebAssembly under --perf-basic-prof"

const (
	// maxRead bounds how much of a map is read at once: its end, which is newest.
	maxRead = 256 << 20
	// updatePeriod is how often a profile looks for new lines.
	updatePeriod = time.Second
)

type plug struct {
	runtimes.Absent
	process runtimes.Process
	names   Map
	// file is how the map was at the last read, or nil.
	file os.FileInfo
	// looked is when the map was last sought. It is zero until generated code is met.
	looked time.Time
	// given has the names that were handed out, to tell when one has changed.
	given map[uint64]string
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime {
	return &plug{process: process, given: map[uint64]string{}}
}

// NameCode implements runtimes.Runtime.
func (p *plug) NameCode(addr uint64) string {
	if p.looked.IsZero() {
		p.read()
	}
	name, given := p.given[addr]
	if !given {
		name = p.names.Name(addr)
		p.given[addr] = name
	}
	return name
}

// Begin implements runtimes.Runtime. It catches up with the map during a profile.
func (p *plug) Begin(round runtimes.Round) {
	due := round.Repeated && !p.looked.IsZero() && time.Since(p.looked) > updatePeriod
	if !due || !p.read() {
		return
	}
	for addr, name := range p.given {
		if p.names.Name(addr) != name {
			clear(p.given)
			p.process.Forget()
			return
		}
	}
}

// read reads what is new in the map, and reports whether anything was.
func (p *plug) read() bool {
	p.looked = time.Now()
	if p.process.Image().Kernel == nil {
		return false // The map of a process that left a core may be anyone's by now.
	}
	file, info, err := p.open()
	if errors.Is(err, fs.ErrNotExist) {
		p.process.Warn(hint)
		return false
	}
	if err != nil {
		p.process.Warn("generated code has no names: " + err.Error())
		return false
	}
	defer file.Close()
	if p.file != nil && info.Size() == p.file.Size() && info.ModTime().Equal(p.file.ModTime()) {
		return false
	}
	if p.file != nil && !p.continues(file, info) {
		p.names = Map{}
	}
	p.file = info
	p.names.Offset = max(p.names.Offset, info.Size()-maxRead)
	p.names.Read(io.NewSectionReader(file, p.names.Offset, info.Size()-p.names.Offset))
	return true
}

// continues reports whether the map has only grown since the last read. node
// appends to its map, and a JVM writes it anew.
func (p *plug) continues(file *os.File, info os.FileInfo) bool {
	var last [1]byte
	_, _ = file.ReadAt(last[:], max(p.names.Offset-1, 0)) // A failure leaves no newline there.
	return os.SameFile(p.file, info) && info.Size() > p.file.Size() && last[0] == '\n'
}

// open opens the map, if the process can have written it. /tmp is open to
// every user, and outlasts every process.
func (p *plug) open() (*os.File, os.FileInfo, error) {
	image := p.process.Image()
	proc := image.Kernel.Proc()
	status := proc.Dir.Status()
	file, err := image.Root().Open(fmt.Sprintf("/tmp/perf-%d.map", status.InnerID()))
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkOrigin(file, info, status.Number("Uid"), age(proc.Stat))
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func checkOrigin(file *os.File, info os.FileInfo, uid uint64, processAge time.Duration) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return err
	}
	// Some file systems keep times to a second or two.
	const slack = 2 * time.Second
	switch {
	case stat.Uid != 0 && uint64(stat.Uid) != uid:
		return fmt.Errorf("%s belongs to another user", file.Name())
	case time.Since(info.ModTime()) > processAge+slack:
		return fmt.Errorf("%s was left by an earlier process with the same id", file.Name())
	}
	return nil
}

// age returns how long ago a process started.
func age(stat procfs.Stat) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that we support has this clock.
	return time.Duration(now.Nano()) - time.Duration(stat.StartTime)*procfs.TickMS*time.Millisecond
}
