// Package bash shows where a bash script is: its functions and sourced files,
// with their lines, and the command that it runs.
//
// The frames come from FUNCNAME, BASH_SOURCE and BASH_LINENO, as those of the
// builtin caller do. Bash exports its globals for loadable builtins, so even a
// stripped one leads to them. No other variable's value is ever shown.
package bash

import (
	"debug/elf"
	"fmt"
	"sync/atomic"

	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
)

const language stack.Language = "bash"

// signature is a global that bash has, and no other program.
const signature = "line_number_for_err_trap"

type plug struct {
	runtimes.Absent
	process runtimes.Process
	// program is nil unless the process is bash.
	program *module.Module
	// shell is nil until bash's version is known to be one that can be read.
	shell atomic.Pointer[shell]
	// refused is set once a note has said that this bash cannot be read.
	refused bool
	// repeated is set in a profile.
	repeated atomic.Bool
}

// A shell is one bash, with all that is needed to read it.
type shell struct {
	process runtimes.Process
	layout  layout
	globals globals
	code    *code
	// mostCalls bounds what is read of a stack.
	mostCalls int
}

// New is the plug for bash.
func New(process runtimes.Process) runtimes.Runtime { return &plug{process: process} }

// isBash looks at no table of a library, and at one hash chain of a program.
func isBash(m *module.Module) bool {
	if m.File == nil || m.File.Segment(elf.PT_INTERP) == nil {
		return false
	}
	_, found := m.File.Exported(signature)
	return found
}

// HeldIn implements runtimes.Runtime.
func (*plug) HeldIn(m *module.Module) string {
	if isBash(m) {
		return string(language)
	}
	return ""
}

// Recognize implements runtimes.Runtime.
func (p *plug) Recognize(m *module.Module) {
	if p.program == nil && isBash(m) {
		p.program = m
		p.open()
	}
}

// Begin implements runtimes.Runtime.
func (p *plug) Begin(round runtimes.Round) { p.repeated.Store(round.Repeated) }

// Notice implements runtimes.Runtime. It tries a bash again that the loader
// had not finished with.
func (p *plug) Notice(int, *trace.Trace) bool {
	if p.program == nil || p.refused {
		return false
	}
	if p.shell.Load() == nil {
		p.open()
	}
	if p.shell.Load() == nil && !p.refused {
		p.noteStarting()
	}
	return p.shell.Load() != nil
}

// noteStarting says nothing in a profile, which sees every shell of a job start.
func (p *plug) noteStarting() {
	if !p.repeated.Load() {
		p.process.Note("bash is starting, so only native frames are shown")
	}
}

func (p *plug) refuse(why string) {
	p.refused = true
	p.process.Note(why + ", so only native frames are shown")
}

// open finds the version, and what depends on it.
func (p *plug) open() {
	found, missing := findGlobals(p.program)
	if missing != "" {
		p.refuse(fmt.Sprintf("this bash does not export %s", missing))
		return
	}
	architecture := p.process.Image().Arch()
	mem := memory{read: p.process.Space().ReadAt, word: uint64(architecture.Word)}
	// Until the loader has relocated it, the pointer does not lead into the program.
	text := mem.pointer(found.version)
	if text < p.program.Start || text >= p.program.End {
		return
	}
	version := mem.text(text, 16)
	fields, known := layoutOf(version, architecture)
	if !known {
		p.refuse(fmt.Sprintf("this is bash %q, and gostack reads %s", version, knownVersions))
		return
	}

	sh := &shell{process: p.process, layout: fields, globals: found, mostCalls: maxCalls}
	sh.code = newCode(p.process.Space(), architecture, p.program)
	if depth := p.process.Settings().Depth; depth > 0 {
		// Each call takes at least two native frames, so --depth leaves out the rest.
		sh.mostCalls = min(maxCalls, depth/2+2)
	}
	p.shell.Store(sh)
}

// Hold implements runtimes.Runtime.
func (p *plug) Hold(t *source.Thread) runtimes.Reading {
	sh := p.shell.Load()
	if sh == nil {
		return nil
	}
	read := &reading{plug: p, shell: sh, state: sh.readState(), blocked: t.Call.Name != ""}
	// A profile shows no commands.
	if !p.repeated.Load() {
		read.commands = sh.readCommands(&read.state)
	}
	return read
}

// memory returns a reader that is safe to use while a thread is held.
func (sh *shell) memory() *memory {
	return &memory{read: sh.process.Image().ReadAt, word: sh.layout.word}
}
