package golang

import (
	"cmp"
	"fmt"

	"gostack/internal/delve"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// tasksByDelve is for a live runtime that we cannot read, but that has DWARF.
func (p *plug) tasksByDelve(each func(runtimes.Task)) error {
	kernel := p.process.Image().Kernel
	if p.starting() || kernel == nil {
		return p.failure
	}
	debug := p.module.File.Debug()
	if !debug.HasDWARF() || !debug.OnDisk() {
		return fmt.Errorf("%w, and it has no DWARF for delve to read", p.failure)
	}
	const anyDepth = 1 << 20
	request := delve.Process{Bias: p.module.Bias, Depth: cmp.Or(p.process.Settings().Depth, anyDepth)}
	found, err := askDelve(debug, kernel, request)
	if err != nil {
		return fmt.Errorf("%w, and %w", p.failure, err)
	}
	p.process.Warn(fmt.Sprintf("%s: %v; its goroutines come from delve, without wait reasons or labels", p.module.Path, p.failure))
	for _, g := range found {
		each(p.fromDelve(g))
	}
	return nil
}

func askDelve(debug *module.Object, kernel source.Kernel, request delve.Process) ([]delve.Goroutine, error) {
	file, err := debug.Reopen()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	memory, err := kernel.MemoryFile()
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	client, err := delve.Start(file, memory)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Goroutines(request)
}

func (p *plug) fromDelve(g delve.Goroutine) runtimes.Task {
	task := runtimes.Task{
		TaskID: runtimes.TaskID{Kind: kind, ID: g.ID}, State: goroutine.StatusName(g.Status),
		Creator: p.creator(g.ID, g.GoPC, stack.ByCFI),
	}
	found := p.walkOf(g.PCs)
	// The outermost frame is the exit that the runtime planted, which made no call.
	if len(found.Steps) == 0 || !p.process.Plausible(found.Steps[:max(len(found.Steps)-1, 1)]) {
		task.Trace = trace.NotCaptured
		task.Doubt = runtimes.RanMeanwhile
		return task
	}
	task.Trace = p.process.Share(&found)
	return task
}

// walkOf turns the addresses that delve found into steps.
func (p *plug) walkOf(pcs []uint64) trace.Walk {
	found := trace.Walk{End: stack.NoUnwindInfo}
	depth := p.process.Settings().Depth
	for i, pc := range pcs {
		if depth > 0 && i == depth {
			found.End = stack.Depth
			break
		}
		name, start, _ := p.process.Space().Function(pc)
		// A goroutine that has yet to start stands at its function's first instruction.
		found.Steps = append(found.Steps, walk.Step{PC: pc, FoundBy: stack.ByCFI, Exact: i == 0 && pc == start})
		if name == "runtime.goexit" || name == "runtime.goexit.abi0" {
			found.End = stack.Complete
			break
		}
	}
	return found
}
