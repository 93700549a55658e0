package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"gostack/internal/delve"
	"gostack/internal/module"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/stack"
	"gostack/walk"
)

// A memoryFiler is a source whose memory another process can read.
type memoryFiler interface {
	MemoryFile() (*os.File, error)
}

// goroutinesByDelve is for a runtime that we cannot read, but that has DWARF.
func (t *Target) goroutinesByDelve(each func(Goroutine)) error {
	m, failure := t.golang.module, t.golang.failure
	filer, live := t.source.(memoryFiler)
	if errors.Is(failure, goroutine.ErrStarting) || !live {
		return failure
	}
	debug := m.File.Debug()
	if !debug.HasDWARF() || !debug.OnDisk() {
		return fmt.Errorf("%w, and it has no DWARF for delve to read", failure)
	}
	found, err := askDelve(debug, filer, delve.Process{Bias: m.Bias, Depth: cmp.Or(t.session.Walk.Depth, 1<<20)})
	if err != nil {
		return fmt.Errorf("%w, and %w", failure, err)
	}
	t.session.Warn(fmt.Sprintf("%s: %v; its goroutines come from delve, without wait reasons or labels", m.Path, failure))
	for _, g := range found {
		each(t.fromDelve(g))
	}
	return nil
}

func askDelve(debug *module.Object, filer memoryFiler, process delve.Process) ([]delve.Goroutine, error) {
	file, err := debug.Reopen()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	memory, err := filer.MemoryFile()
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	client, err := delve.Start(file, memory)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Goroutines(process)
}

func (t *Target) fromDelve(g delve.Goroutine) Goroutine {
	result := Goroutine{ID: g.ID, State: goroutine.StatusName(g.Status), Trace: notCaptured, Note: "it ran while it was read"}
	if g.ID != 1 && g.GoPC != 0 {
		result.Creator = t.trace([]walk.Step{{PC: g.GoPC, FoundBy: stack.ByCFI}}, stack.Complete)
	}
	var steps []walk.Step
	end := stack.NoUnwindInfo
	for _, pc := range g.PCs {
		if len(steps) == t.session.Walk.Depth && len(steps) > 0 {
			end = stack.Depth
			break
		}
		name, start, _ := t.space.Function(pc)
		steps = append(steps, walk.Step{PC: pc, FoundBy: stack.ByCFI, Exact: pc == start && len(steps) == 0})
		if name == "runtime.goexit" || name == "runtime.goexit.abi0" {
			end = stack.Complete
			break
		}
	}
	if len(steps) > 0 && t.walker.Plausible(steps[:max(len(steps)-1, 1)]) {
		result.Trace, result.Note = t.trace(steps, end), ""
	}
	return result
}
