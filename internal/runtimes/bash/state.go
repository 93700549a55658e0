package bash

import "strconv"

const (
	// maxCalls bounds the calls that are read of one stack.
	maxCalls = 4096
	// maxPipeline bounds the processes that are read of one job.
	maxPipeline = 64
)

// A condition says whether a shell's stack could be read.
type condition int

const (
	whole condition = iota
	// absent means that bash has not made the arrays yet, or that the script has unset one.
	absent
	// torn is a stack that was being changed, or is damaged.
	torn
)

// A state is what a shell's frames are made from, as it was at one moment.
type state struct {
	condition condition
	// functions, files and lines are FUNCNAME, BASH_SOURCE and BASH_LINENO. They
	// have an entry for each call, innermost first, whose line is in its caller.
	functions, files []string
	lines            []int
	// cut is set if there were more calls than were read.
	cut bool

	// line is LINENO. Bash resets it before it waits for a child, and
	// commandLine then still has the line of the command.
	line, commandLine int
	// trap is one more than the number of the signal whose trap runs, or 0.
	trap int
	// script points to the string of -c, or is 0.
	script      uint64
	interactive bool
	// job points to the commands of the latest pipeline, if some of it still runs.
	job []uint64
}

func (sh *shell) readState() state {
	mem := sh.memory()
	g := &sh.globals
	functions := sh.global(mem, "FUNCNAME")
	files := sh.global(mem, "BASH_SOURCE")
	lines := sh.global(mem, "BASH_LINENO")
	if !functions.isArray || !files.isArray || !lines.isArray {
		if mem.failed {
			return state{condition: torn}
		}
		return state{condition: absent}
	}

	s := state{
		functions:   sh.elements(mem, functions, sh.mostCalls),
		files:       sh.elements(mem, files, sh.mostCalls),
		line:        mem.integer(g.line),
		commandLine: mem.integer(g.commandLine),
		trap:        mem.integer(g.trap),
		script:      mem.pointer(g.script),
		interactive: mem.integer(g.interactive) != 0,
		job:         sh.readJob(),
	}
	s.cut = len(s.functions) == sh.mostCalls
	for _, text := range sh.elements(mem, lines, sh.mostCalls) {
		line, err := strconv.Atoi(text)
		if err != nil {
			return state{condition: torn}
		}
		s.lines = append(s.lines, line)
	}
	if mem.failed {
		return state{condition: torn}
	}
	return s
}

// readJob returns nil unless the latest job is in the foreground and unfinished.
func (sh *shell) readJob() []uint64 {
	const intSize, foreground = 4, 1
	mem := sh.memory()
	word := mem.word
	// In js, a long and twelve ints come before j_lastmade.
	job := mem.pointer(sh.globals.jobs + word + 12*intSize)
	// A JOB has a directory, its processes, a group, a state and flags.
	if job == 0 || mem.integer(job+2*word+2*intSize)&foreground == 0 {
		return nil
	}
	var commands []uint64
	unfinished := false
	first := mem.pointer(job + word)
	at := first
	for len(commands) < maxPipeline && !mem.failed {
		// A PROCESS is part of a ring, and has a link, a pid, a status and whether it runs.
		unfinished = unfinished || mem.integer(at+word+2*intSize) != 0
		commands = append(commands, mem.pointer(at+sh.layout.processCommand))
		at = mem.pointer(at)
		if at == first {
			break
		}
	}
	if at != first || mem.failed || !unfinished {
		return nil
	}
	return commands
}

// even reports whether the three arrays have the same number of entries.
func (s *state) even() bool { return len(s.functions) == len(s.files) && len(s.files) == len(s.lines) }

// hasMain reports whether the arrays end with an entry for the script itself,
// which they do only if it is a file.
func (s *state) hasMain() bool {
	if s.script != 0 || len(s.functions) == 0 || len(s.lines) == 0 {
		return false
	}
	return s.functions[len(s.functions)-1] == "main" && s.lines[len(s.lines)-1] == 0
}
