package bash

import (
	"gostack/internal/arch"
	"gostack/internal/module"
)

const knownVersions = "4.4 to 5.3"

// A layout has what differs between versions and architectures. The structs
// that it does not mention begin with pointers, which are counted in words.
type layout struct {
	word uint64
	// arrayHead is the offset of head in ARRAY.
	arrayHead uint64
	// processCommand is the offset of command in PROCESS.
	processCommand uint64
	// hashSeed is what the hash of a variable's name starts from.
	hashSeed uint32
	// firstLine is the number that the first line of -c's string has.
	firstLine int
	// losesSubshellLines is set if bash records no line for a compound command that it forks.
	losesSubshellLines bool
}

// layoutOf returns false for a version whose structs are not known.
func layoutOf(version string, a *arch.Arch) (layout, bool) {
	const intSize, indexSize, fnvOffset = 4, 8, 2166136261
	word := uint64(a.Word)
	indexAlignment := uint64(indexSize)
	if a == arch.I386 {
		indexAlignment = 4
	}
	// Before 5.2, an ARRAY begins with a type, the highest index and a count in an int.
	afterCount := alignUp(alignUp(intSize, indexAlignment)+indexSize+intSize, word)

	l := layout{word: word, processCommand: alignUp(word+3*intSize, word), hashSeed: fnvOffset, firstLine: 1}
	switch version {
	case "4.4":
		l.arrayHead = afterCount
		l.hashSeed = 0
		l.losesSubshellLines = true
		l.firstLine = 0
	case "5.0":
		l.arrayHead = afterCount + word
		l.firstLine = 0
	case "5.1":
		l.arrayHead = afterCount
	case "5.2":
		l.arrayHead = 2 * indexSize
	case "5.3":
		l.arrayHead = 2 * indexSize
		l.processCommand = alignUp(word+4*intSize, word)
	default:
		return layout{}, false
	}
	return l, true
}

func alignUp(offset, alignment uint64) uint64 {
	return (offset + alignment - 1) / alignment * alignment
}

// globals has the addresses of bash's global variables.
type globals struct {
	version, interactive   uint64
	variables, environment uint64
	line, commandLine      uint64
	trap, signalNames      uint64
	// script points to the string of -c.
	script uint64
	// input is the source that is being parsed, and inputs lists those that it has interrupted.
	input, inputs uint64
	// printed is the text of the latest command, and printedOutsideTraps is BASH_COMMAND.
	printed, printedOutsideTraps uint64
	aliases, jobs                uint64
}

// findGlobals also returns the name of one that bash lacks, or "".
func findGlobals(m *module.Module) (found globals, missing string) {
	find := func(name string) uint64 {
		addr, ok := m.Address(name)
		if !ok {
			missing = name
		}
		return addr
	}
	found = globals{
		version:             find("dist_version"),
		interactive:         find("interactive_shell"),
		variables:           find("global_variables"),
		environment:         find("shell_environment"),
		line:                find("line_number"),
		commandLine:         find(signature),
		trap:                find("running_trap"),
		signalNames:         find("signal_names"),
		script:              find("command_execution_string"),
		input:               find("bash_input"),
		inputs:              find("stream_list"),
		printed:             find("the_printed_command"),
		printedOutsideTraps: find("the_printed_command_except_trap"),
		aliases:             find("expand_aliases"),
		jobs:                find("js"),
	}
	return found, missing
}
