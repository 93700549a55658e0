// Package libc is the C library as a plug. It reads the message that glibc
// keeps when it aborts, which needs no debug file. Other C libraries keep none.
package libc

import (
	"strings"

	"gostack/internal/crash"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/stack"
)

type plug struct {
	runtimes.Absent
	process runtimes.Process
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime { return &plug{process: process} }

// Crash implements runtimes.Runtime. The library that aborted is on the stack.
func (p *plug) Crash(scene *crash.Scene) *stack.Crash {
	space := p.process.Space()
	for i := 1; i < len(scene.Steps); i++ {
		callee, caller := scene.Steps[i-1].PC-1, scene.Steps[i].PC-1
		// A program can survive an abort, so the message counts only while the
		// library itself is calling that. In a static program, a reserved name shows so.
		calleeName, _, _ := space.Function(callee)
		callerName, _, _ := space.Function(caller)
		ofLibrary := space.At(caller) == space.At(callee) && (callerName == "" || strings.HasPrefix(callerName, "_"))
		if calleeName == "abort" && ofLibrary {
			return abortMessage(scene, space.At(callee))
		}
	}
	return nil
}

func abortMessage(scene *crash.Scene, library *module.Module) *stack.Crash {
	variable, found := library.Address("__abort_msg")
	if !found {
		return nil
	}
	record := scene.Word(variable)
	if record == 0 {
		return nil
	}
	// The record starts with the size of its mapping.
	const textOffset = 4
	message, cut := scene.CText(record + textOffset)
	if message == "" {
		return nil
	}
	return &stack.Crash{Kind: stack.CrashAbort, Message: message, Cut: cut}
}
