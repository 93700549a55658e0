package delve

import (
	"errors"
	"os"

	"github.com/go-delve/delve/pkg/proc"
)

// A Process says where the worker's file is loaded, in the process whose
// memory the worker was given.
type Process struct {
	Bias  uint64
	Depth int
}

// A Goroutine is one that delve found.
type Goroutine struct {
	ID, GoPC uint64
	Status   uint32
	// PCs is nil for a goroutine that ran while it was read.
	PCs []uint64
}

// Goroutines lists the goroutines of a runtime that only DWARF describes.
func (c *Client) Goroutines(p Process) ([]Goroutine, error) {
	answer, err := c.ask(request{Process: &p})
	return answer.Goroutines, err
}

var errReadOnly = errors.New("the process is read-only")

// readOnly is as much of a process as delve needs to list parked goroutines.
// It has no registers, and takes no breakpoints. The embedded interfaces stand
// for the methods that listing never calls.
type readOnly struct {
	proc.ProcessInternal
	info        *proc.BinaryInfo
	entry       uint64
	memory      *os.File
	breakpoints proc.BreakpointMap
}

func (p *readOnly) BinInfo() *proc.BinaryInfo                   { return p.info }
func (p *readOnly) EntryPoint() (uint64, error)                 { return p.entry, nil }
func (p *readOnly) ThreadList() []proc.Thread                   { return nil }
func (p *readOnly) Breakpoints() *proc.BreakpointMap            { return &p.breakpoints }
func (p *readOnly) Memory() proc.MemoryReadWriter               { return p }
func (p *readOnly) Valid() (bool, error)                        { return true, nil }
func (p *readOnly) WriteBreakpoint(*proc.Breakpoint) error      { return errReadOnly }
func (p *readOnly) WriteMemory(uint64, []byte) (int, error)     { return 0, errReadOnly }
func (p *readOnly) ReadMemory(b []byte, at uint64) (int, error) { return p.memory.ReadAt(b, int64(at)) }

type noThread struct {
	proc.Thread
	process *readOnly
	common  proc.CommonThread
}

func (t *noThread) Common() *proc.CommonThread           { return &t.common }
func (t *noThread) BinInfo() *proc.BinaryInfo            { return t.process.info }
func (t *noThread) ProcessMemory() proc.MemoryReadWriter { return t.process }
func (t *noThread) Registers() (proc.Registers, error)   { return nil, errReadOnly }
func (t *noThread) ThreadID() int                        { return 0 }

func goroutines(request *Process) ([]Goroutine, error) {
	info, entry, err := prepare()
	if err != nil {
		return nil, err
	}
	process := &readOnly{info: info, entry: entry + request.Bias, memory: os.NewFile(4, "memory"), breakpoints: proc.NewBreakpointMap()}
	_, add := proc.NewGroup(nil, proc.NewTargetGroupConfig{})
	target, err := add(process, 0, &noThread{process: process}, filePath, proc.StopAttached, "")
	if err != nil {
		return nil, err
	}
	before, _, err := proc.GoroutinesInfo(target, 0, 0)
	if err != nil {
		return nil, err
	}
	stacks := map[int64][]uint64{}
	for _, g := range before {
		if g.Unreadable == nil && g.Status != proc.Grunning {
			frames, _ := proc.GoroutineStacktrace(target, g, request.Depth, 0)
			for _, frame := range frames {
				if !frame.Inlined && frame.Err == nil {
					stacks[g.ID] = append(stacks[g.ID], frame.Current.PC)
				}
			}
		}
	}
	target.ClearCaches()
	after, _, _ := proc.GoroutinesInfo(target, 0, 0)
	return steady(before, after, stacks), nil
}

func steady(before, after []*proc.G, stacks map[int64][]uint64) []Goroutine {
	now := map[int64]*proc.G{}
	for _, g := range after {
		now[g.ID] = g
	}
	var found []Goroutine
	for _, g := range before {
		if g.Unreadable != nil {
			continue
		}
		result := Goroutine{ID: uint64(g.ID), GoPC: g.GoPC, Status: uint32(g.Status)}
		if n := now[g.ID]; n != nil && n.SP == g.SP && n.PC == g.PC && n.Status == g.Status {
			result.PCs = stacks[g.ID]
		}
		found = append(found, result)
	}
	return found
}
