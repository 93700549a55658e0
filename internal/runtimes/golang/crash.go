package golang

import (
	"gostack/internal/crash"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

// Crash implements runtimes.Runtime. Under GOTRACEBACK=crash, the thread that
// panicked or threw is the one that takes the signal.
func (p *plug) Crash(scene *crash.Scene) *stack.Crash {
	if p.module == nil || p.module.File.Go() == nil {
		return nil
	}
	for i, step := range scene.Steps {
		switch name := p.functionAt(step.PC - 1); name {
		case "runtime.throw", "runtime.fatal":
			return p.fatalError(scene, name, scene.Steps[i:])
		case "runtime.fatalpanic":
			return p.unrecovered(scene)
		}
	}
	return nil
}

func (p *plug) functionAt(addr uint64) string {
	if fn, found := p.module.File.Go().Find(addr - p.module.Bias); found {
		return fn.Name()
	}
	return ""
}

func (p *plug) unrecovered(scene *crash.Scene) *stack.Crash {
	if current := p.view.Load(); current != nil {
		if found := current.Panic(scene, current.threads[scene.Signal.TID].m); found != nil {
			return found
		}
	}
	return &stack.Crash{Kind: stack.CrashPanic}
}

// fatalError reads the text that the innermost of some steps was called with.
// It came in registers, but was printed by a closure, which is still in the frame.
func (p *plug) fatalError(scene *crash.Scene, function string, steps []walk.Step) *stack.Crash {
	result := &stack.Crash{Kind: stack.CrashFatalError}
	closure, found := p.module.File.Go().Named(function + ".func1")
	if !found || len(steps) < 2 {
		return result
	}
	words := scene.Words(source.Span{Start: steps[0].SP, End: steps[1].SP})
	for i, word := range words {
		if word == closure.Start+p.module.Bias {
			result.Message, result.Cut = capturedText(scene, words[i+1:])
			break
		}
	}
	if result.Message == "stack overflow" {
		return &stack.Crash{Kind: stack.CrashStackOverflow}
	}
	return result
}

// capturedText returns the string among a closure's variables. Some versions
// have a pointer before it.
func capturedText(scene *crash.Scene, variables []uint64) (text string, cut bool) {
	for i := 0; i < 2 && i+1 < len(variables); i++ {
		addr, length := variables[i], variables[i+1]
		// No length is as large as the lowest address of a program.
		const lowestAddress = 64 << 10
		if addr >= lowestAddress && length < lowestAddress {
			return scene.Text(addr, length)
		}
	}
	return "", false
}
