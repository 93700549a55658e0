package golang

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/symbols"
	"gostack/walk"
)

var kind = &runtimes.TaskKind{Tidy: withoutGlue, OfRuntime: ofRuntime, TakeSignals: true}

const mainGoroutine = 1

// HasTasks implements runtimes.Runtime.
func (p *plug) HasTasks() bool { return p.module != nil }

// patientReadings is how often a profile tries a runtime that may still be
// starting, before that is worth a note.
const patientReadings = 20

// Tasks implements runtimes.Runtime. The program runs on, so each goroutine is
// from a moment of its own.
func (p *plug) Tasks(ctx context.Context, each func(runtimes.Task)) error {
	if current := p.view.Load(); current != nil {
		newScan(p, current, each).run(ctx)
		return nil
	}
	if p.round.Repeated {
		// Asking delve is too slow to repeat.
		p.failedReadings++
		if p.failedReadings < patientReadings {
			return nil
		}
		return errors.New("its Go runtime is not one that we can read, so only its threads are sampled")
	}
	if err := p.tasksByDelve(each); err != nil {
		return fmt.Errorf("its goroutines cannot be shown: %w", err)
	}
	return nil
}

// clock returns the time on the process's monotonic clock, or 0 where nothing
// shows how long goroutines have waited: in a core, and in a profile.
func (p *plug) clock() time.Duration {
	kernel := p.process.Image().Kernel
	if kernel == nil || p.round.Repeated {
		return 0
	}
	return kernel.Uptime()
}

func (p *plug) describe(from *view, g *goroutine.G, walked *trace.Trace) runtimes.Task {
	task := runtimes.Task{
		TaskID: runtimes.TaskID{Kind: kind, ID: g.ID}, State: from.State(g), Labels: g.Labels,
		TID: from.tids[max(g.M, g.LockedM)], Locked: g.LockedM != 0,
		Trace: walked, Creator: p.creator(g.ID, g.GoPC, stack.ByGoTable),
	}
	if g.WaitSince > 0 {
		task.Waited = max(p.now()-time.Duration(g.WaitSince), 0)
	}
	return task
}

// creator returns the go statement that started a goroutine. The runtime made
// the main goroutine, and those for C's threads, out of nothing.
func (p *plug) creator(id, goPC uint64, foundBy stack.Method) *trace.Trace {
	if id == mainGoroutine || goPC == 0 {
		return nil
	}
	p.statement = trace.Walk{Steps: append(p.statement.Steps[:0], walk.Step{PC: goPC, FoundBy: foundBy}), End: stack.Complete}
	return p.process.Share(&p.statement)
}

// withoutGlue drops what Go's own tracebacks leave out as noise: the
// compiler's wrappers, and the exit that every goroutine returns to.
func withoutGlue(calls []symbols.Call, callee string) []symbols.Call {
	// A wrapper that panicked is the culprit, and no noise.
	panicked := callee == "runtime.gopanic" || callee == "runtime.sigpanic" || callee == "runtime.panicwrap"
	return slices.DeleteFunc(slices.Clone(calls), func(c symbols.Call) bool {
		return c.Wrapper && !panicked || c.Function == "runtime.goexit"
	})
}

// ofRuntime reports whether the runtime started a goroutine, and it runs none
// of the program's code. One that runs a finalizer is the program's for that time.
func ofRuntime(frames []stack.Frame, creator *stack.Frame) bool {
	return creator != nil && !outsideRuntime(*creator) && !slices.ContainsFunc(frames, outsideRuntime)
}

func outsideRuntime(f stack.Frame) bool { return !inRuntime(f.Function) }

func inRuntime(function string) bool {
	for _, prefix := range []string{"runtime.", "internal/", "unique."} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}

// onlyRuntime reports whether a stack has none of the program's code.
func (p *plug) onlyRuntime(steps []walk.Step) bool {
	return !slices.ContainsFunc(steps, func(step walk.Step) bool { return !inRuntime(p.functionAt(step.PC - 1)) })
}
