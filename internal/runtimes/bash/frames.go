package bash

import (
	"fmt"
	"slices"
	"strings"

	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/walk"
)

// Bash records no file for the top level of a script that is not in one.
const (
	stringFile = "-c"
	inputFile  = "stdin"
)

const (
	tornDoubt     runtimes.Doubt = "bash's own frames were being changed, or are damaged"
	lineDoubt     runtimes.Doubt = "a bash function was returning, so its caller's line is not known"
	subshellDoubt runtimes.Doubt = "this bash records no line for a subshell, so the line is that of what encloses it"
	cutDoubt      runtimes.Doubt = "only the innermost of bash's own frames were read"
)

// exitTrap is state.trap in a trap on EXIT.
const exitTrap = 1

// A reading is one look at a shell.
type reading struct {
	plug     *plug
	shell    *shell
	state    state
	commands commands
	// blocked is set if the shell sleeps in a system call.
	blocked bool

	// Calls sets the rest.
	outline outline
	calls   []trace.Call
	// lineLost is set if the innermost call's line is not known.
	lineLost bool
}

// Lead implements runtimes.Reading.
func (*reading) Lead(*walk.Start) {}

// Calls implements runtimes.Reading.
func (r *reading) Calls(steps []walk.Step) []trace.Call {
	r.outline = r.shell.code.outline(steps)
	s := &r.state
	if s.condition != whole || r.onOtherThread(steps) {
		return nil
	}
	line := s.line
	if r.waiting() {
		line = s.commandLine
	}
	if r.outline.changing {
		line = r.settle()
	}
	if !s.even() {
		s.condition = torn
	}
	if s.condition != whole {
		return nil
	}

	for i, function := range s.functions {
		call := trace.Call{Language: language, Function: function, File: s.files[i], Line: line, Address: r.outline.main}
		if i < len(r.outline.calls) {
			call.Address = r.outline.calls[i]
		}
		r.calls = append(r.calls, call)
		line = s.lines[i]
	}
	if file := r.unrecordedFile(line); file != "" {
		r.calls = append(r.calls, trace.Call{Language: language, Function: "main", File: file, Line: line, Address: r.outline.main})
	}
	return r.calls
}

// onOtherThread reports whether a stack is that of a thread which some library
// has started. The main thread's walk may also end before it comes to bash.
func (r *reading) onOtherThread(steps []walk.Step) bool {
	if r.outline.inShell || len(steps) == 0 {
		return false
	}
	// The environment lies on the main thread's stack.
	environment := r.shell.memory().pointer(r.shell.globals.environment)
	mappings := r.shell.process.Space().Mappings()
	return mappings.Find(environment) != mappings.Find(steps[0].SP)
}

// waiting reports whether the shell waits for the job of its latest command.
func (r *reading) waiting() bool {
	if r.outline.executing {
		return r.outline.waiting
	}
	// The native walk broke off early, so only the table of jobs can tell.
	return r.outline.main == 0 && r.state.job != nil
}

// settle drops a call that has not quite begun or has just ended from those
// arrays that have it, and returns the line of its caller.
func (r *reading) settle() (line int) {
	s := &r.state
	// The native stack tells how many calls there are, if all of it is known.
	// After exit, the arrays keep calls that it no longer has.
	if r.outline.main == 0 || s.cut || s.trap == exitTrap {
		s.condition = torn
		return 0
	}
	want := len(r.outline.calls)
	if s.hasMain() {
		want++
	}
	line = s.line
	switch {
	case len(s.lines) == want+1:
		line = s.lines[0]
	case r.outline.unwinding:
		line = 0
		r.lineLost = true
	}
	s.functions = withoutExtra(s.functions, want)
	s.files = withoutExtra(s.files, want)
	s.lines = withoutExtra(s.lines, want)
	if len(s.functions) != want {
		s.condition = torn
	}
	return line
}

func withoutExtra[T string | int](entries []T, want int) []T {
	if len(entries) == want+1 {
		return entries[1:]
	}
	return entries
}

// unrecordedFile names the top level of a script that the arrays have no entry
// for. It returns "" if there is no such level, or if it is not at a line.
func (r *reading) unrecordedFile(line int) string {
	s := &r.state
	atPrompt := s.interactive && len(s.functions) == 0 && !r.outline.executing
	switch {
	case s.hasMain() || s.cut || atPrompt:
		return ""
	case s.script != 0:
		return stringFile
	case line == 0 && !r.lineLost:
		// Bash is reading its startup files.
		return ""
	}
	return inputFile
}

// Finish implements runtimes.Reading.
func (r *reading) Finish(walked *trace.Trace) runtimes.Thread {
	switch r.state.condition {
	case absent:
		if r.outline.executing {
			r.shell.process.Note("the script has unset FUNCNAME, so only native frames are shown")
		} else {
			r.plug.noteStarting()
		}
		return runtimes.Thread{}
	case torn:
		return runtimes.Thread{Doubt: tornDoubt, Again: true}
	case whole:
	}
	if r.lineLost {
		return runtimes.Thread{Doubt: lineDoubt, Again: true}
	}
	if len(r.calls) == 0 || r.plug.repeated.Load() {
		return runtimes.Thread{}
	}

	thread := runtimes.Thread{Command: r.command()}
	switch {
	case r.state.cut && (r.shell.mostCalls == maxCalls || trace.BrokeOff(walked.End)):
		thread.Doubt = cutDoubt
	case r.atSubshellWithoutLine():
		thread.Doubt = subshellDoubt
	case r.state.trap != 0:
		thread.Doubt = runtimes.Doubt(fmt.Sprintf("in the trap on %s, where bash's count of lines may be off", r.trapName()))
	}
	return thread
}

// atSubshellWithoutLine reports whether the shell waits for a compound command, and has no line for it.
func (r *reading) atSubshellWithoutLine() bool {
	job := r.commands.job
	if !r.shell.layout.losesSubshellLines || !r.waiting() || len(job) == 0 {
		return false
	}
	first, _, _ := strings.Cut(job[len(job)-1], " ")
	return slices.Contains([]string{"(", "{", "case", "for", "if", "select", "until", "while"}, first)
}

func (r *reading) trapName() string {
	// The table has the signals, and DEBUG, ERR and RETURN after them.
	const traps, longest = 68, 16
	if r.state.trap < 1 || r.state.trap > traps {
		return "an unknown signal"
	}
	// The names are constants, which a core leaves to the file.
	mem := memory{read: r.shell.process.Space().ReadAt, word: r.shell.layout.word}
	return mem.text(mem.pointer(r.shell.globals.signalNames+uint64(r.state.trap-1)*mem.word), longest)
}
