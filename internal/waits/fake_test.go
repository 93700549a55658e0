package waits_test

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/internal/waits"
	"gostack/output"
	"gostack/stack"
)

// Every fake process has this memory.
const memoryStart, memorySize = 0x10000, 0x2000

// A machine is a fake kernel with its processes.
type machine struct {
	processes map[int]*process
	files     map[waits.Descriptor]openFile
	// runs counts how often each thread has run. The busy ones keep running.
	runs map[int]uint64
	busy map[int]bool
	// unpreempted has the busy threads that keep their processor all along.
	unpreempted map[int]bool
	doubt       waits.Doubt
	// searches counts the calls of Openers, and reads those of Info.
	searches, reads int
}

type openFile struct {
	waits.File
	reads, writes bool
	locks         []waits.FileLock
}

// A process is a fake image.
type process struct {
	waits.Process
	arch     *arch.Arch
	memory   []byte
	status   waits.Status
	children []int
	// shift is what the ids of its PID namespace are less than ours.
	shift  int
	abroad bool
	// onList, unless nil, runs whenever its threads are listed.
	onList func()
}

func newMachine() *machine {
	return &machine{processes: map[int]*process{}, files: map[waits.Descriptor]openFile{}, runs: map[int]uint64{}, busy: map[int]bool{}}
}

func (m *machine) start(pid int, name string) *process {
	p := &process{arch: arch.AMD64, memory: make([]byte, memorySize)}
	p.Process = waits.Process{PID: pid, Name: name, Image: p}
	p.Mappings = source.Mappings{{Start: memoryStart, End: memoryStart + memorySize, Read: true, Write: true, Inode: 1}}
	m.processes[pid] = p
	return p
}

// block adds a thread that sleeps in a call, or that runs if the call has no name.
func (p *process) block(tid int, call string, args ...uint64) *waits.Thread {
	t := &waits.Thread{TID: tid, Asleep: call != "", Call: arch.Syscall{Name: call}}
	copy(t.Call.Args[:], args)
	p.Threads = append(p.Threads, t)
	return t
}

func called(t *waits.Thread, symbols ...string) *waits.Thread {
	for _, symbol := range symbols {
		t.Frames = append(t.Frames, waits.Frame{Symbol: symbol})
	}
	return t
}

func (p *process) put(addr uint64, words ...uint32) {
	for i, word := range words {
		binary.LittleEndian.PutUint32(p.memory[int(addr-memoryStart)+4*i:], word)
	}
}

// lock makes a thread wait for a plain glibc mutex that has an owner.
func (p *process) lock(tid int, addr uint64, owner uint32) *waits.Thread {
	p.put(addr, 2, 0, owner, 1, 0)
	return called(p.block(tid, "futex", addr, 128, 2), "", "pthread_mutex_lock")
}

// verdicts analyses some processes, and returns the verdicts in words.
func verdicts(kernel waits.Kernel, processes ...*process) string {
	a := waits.New(context.Background(), kernel)
	s := &stack.Snapshot{}
	for _, p := range processes {
		a.Describe(&p.Process)
		s.Processes = append(s.Processes, &stack.Process{PID: p.PID})
	}
	proved, likely := a.Deadlocks()
	var lines []string
	for _, d := range proved {
		lines = append(lines, output.DeadlockSummary(s, &d))
	}
	for _, d := range likely {
		lines = append(lines, "likely: "+output.DeadlockSummary(s, &d))
	}
	return strings.Join(lines, "\n")
}

func (p *process) Arch() *arch.Arch    { return p.arch }
func (p *process) InnerID(tid int) int { return tid - p.shift }

func (p *process) ReadAt(data []byte, addr uint64) int {
	if addr-memoryStart >= memorySize {
		return 0
	}
	return copy(data, p.memory[addr-memoryStart:])
}

func (p *process) TIDs() (tids []int, err error) {
	if p.onList != nil {
		p.onList()
	}
	for _, t := range p.Threads {
		tids = append(tids, t.TID)
	}
	return tids, nil
}

func (m *machine) Forget() {}
func (m *machine) Name(pid int) string {
	if p := m.processes[pid]; p != nil {
		return p.Name
	}
	return ""
}

func (m *machine) Children(pid int) ([]int, bool)               { return m.processes[pid].children, true }
func (m *machine) Channel(int, int) string                      { return "some_function" }
func (m *machine) Sharer(int, *source.Mapping) int              { return 0 }
func (m *machine) SharedAbroad(pid int, _ *source.Mapping) bool { return m.processes[pid].abroad }
func (m *machine) SameFile(a, b waits.Info) bool                { return a.Inode == b.Inode }

func (m *machine) Unseen(waits.Descriptor, waits.File, []int) waits.Doubt { return m.doubt }

func (m *machine) Status(pid int) waits.Status {
	status := m.processes[pid].status
	status.Threads = len(m.processes[pid].Threads)
	return status
}

func (m *machine) Look(pid, tid int, _ *arch.Arch) waits.Look {
	for _, t := range m.processes[pid].Threads {
		if t.TID == tid {
			return waits.Look{Blocked: t.Asleep, Asleep: t.Asleep, Call: t.Call}
		}
	}
	return waits.Look{}
}

func (m *machine) Progress(_, tid int) waits.Progress {
	if m.busy[tid] {
		m.runs[tid]++
	}
	progress := waits.Progress{Runs: 1 + m.runs[tid], Time: time.Duration(m.runs[tid]) * time.Millisecond}
	if m.unpreempted[tid] {
		progress.Runs = 1
	}
	return progress
}

func (m *machine) Borrow(pid int) (waits.Image, source.Mappings) {
	return m.processes[pid], m.processes[pid].Mappings
}

func (m *machine) open(p *process, fd int, f openFile) {
	m.files[waits.Descriptor{PID: p.PID, FD: fd}] = f
}

func (m *machine) File(d waits.Descriptor) waits.File {
	return m.files[waits.Descriptor{PID: d.PID, FD: d.FD}].File
}

func (m *machine) Socket(_ waits.Descriptor, f waits.File) (stack.Resource, waits.File) {
	return stack.Resource{Kind: stack.WaitSocket, Protocol: "Unix", Inode: f.Inode}, waits.File{Kind: waits.SocketFile, Inode: f.Inode + 1}
}

func (m *machine) Info(d waits.Descriptor) waits.Info {
	m.reads++
	return waits.Info{PID: d.PID, Locks: m.files[waits.Descriptor{PID: d.PID, FD: d.FD}].locks}
}

func (m *machine) Openers(_ int, f waits.File) (openers []waits.Opener) {
	m.searches++
	for _, d := range slices.SortedFunc(maps.Keys(m.files), func(a, b waits.Descriptor) int { return a.PID - b.PID }) {
		if open := m.files[d]; open.File == f {
			openers = append(openers, waits.Opener{Descriptor: d, Reads: open.reads, Writes: open.writes})
		}
	}
	return openers
}

func (m *machine) RelatedOpeners(pid int, f waits.File) []waits.Opener { return m.Openers(pid, f) }

func (m *machine) Watched(waits.Descriptor) (set []waits.Polled, crowded int) { return nil, 0 }

func (m *machine) OwnOpeners(int, waits.File) []waits.Opener { return nil }
