package cli

import (
	"slices"

	ucli "github.com/urfave/cli/v2"
)

// A flagGroup is a set of flags that commands take or leave together. It is
// also their heading in the help.
type flagGroup string

const (
	outputFlags  flagGroup = "Output"
	viewFlags    flagGroup = "Reading a dump"
	processFlags flagGroup = "Choosing processes"
	stackFlags   flagGroup = "Stacks"
	liveFlags    flagGroup = "Live processes"
	dumpFlags    flagGroup = "One dump"
	leakFlags    flagGroup = "Go programs"
	nameFlags    flagGroup = "Names and deadline"
	runFlags     flagGroup = "Running a command"
	profileFlags flagGroup = "Sampling"
	reportFlags  flagGroup = "Choosing samples"

	compareFlags  flagGroup = "Comparing"
	perfDataFlags flagGroup = "Reading a perf.data"
)

// A flag has either on, if it takes no value, or set. In usage, the word
// between backquotes stands for the value.
type flag struct {
	group       flagGroup
	name, short string
	usage       string
	on          *bool
	set         func(string) error
	// choices are the values that a shell can complete.
	choices []string
}

func (s *settings) table() []flag {
	return append([]flag{
		choice(outputFlags, "format", "f", "write `FORMAT`: text, json, folded, pprof or html (default: by the extension of --output, else text)", &s.format, formatNames...),
		{group: outputFlags, name: "output", short: "o", usage: "write to `FILE`, whole or not at all; %p stands for our process id", set: s.setOutput},
		{group: outputFlags, name: "group", usage: "print identical stacks once, most frequent first", on: &s.group},
		{group: outputFlags, name: "focus", usage: "keep only stacks with a frame whose function, file or module matches `REGEXP`", set: pattern(&s.view.focus)},
		{group: outputFlags, name: "ignore", usage: "drop stacks with a frame whose function, file or module matches `REGEXP`", set: pattern(&s.view.ignore)},
		{group: outputFlags, name: "tag", usage: "label the result with `KEY=VALUE`; may be repeated", set: s.addTag},
		{group: outputFlags, name: "no-args", usage: "leave out command lines", on: &s.noArgs},

		{group: viewFlags, name: "brief", usage: "print each distinct stack once, with only your own frames and the call that they wait in", on: &s.view.brief},
		{group: viewFlags, name: "own", usage: "take as your own the frames whose function, file or module matches `REGEXP`", set: pattern(&s.view.own)},
		{group: viewFlags, name: "goroutine", usage: "take only the goroutine with this `ID`, and its thread; may be repeated", set: s.view.addGoroutine},

		{group: processFlags, name: "pid", short: "p", usage: "take the process `PID`, as an argument would; may be repeated", set: appendTo(&s.pids)},
		{group: processFlags, name: "name", usage: "take the processes called `NAME`; may be repeated", set: appendTo(&s.names)},
		{group: processFlags, name: "tree", usage: "take their descendants too", on: &s.tree},

		{group: stackFlags, name: "thread", usage: "take only threads by id, or by a pattern for their name: `TID|REGEXP`; may be repeated", set: s.addThread},
		{group: stackFlags, name: "depth", usage: "show at most `N` frames of a stack, not counting inlined ones; 0 for all (default: 1024)", set: number(&s.depth)},
		choice(stackFlags, "unwind", "", "find callers by `METHOD`: auto, fp (frame pointers) or cfi (tables) (default: auto)", &s.unwind, "auto", "fp", "cfi"),
		{group: stackFlags, name: "native", usage: "show no frames of interpreters or virtual machines", on: &s.native},
		choice(stackFlags, "goroutines", "", "show goroutines `HOW`: grouped, all or none (default: grouped)", &s.goroutines, "grouped", "all", "none"),

		choice(liveFlags, "stop", "", "stop `WHICH` threads: each on its own, all together, or none (default: each)", &s.stop, "each", "all", "none"),
		{group: liveFlags, name: "kernel", usage: "show kernel stacks too (needs root)", on: &s.kernel},
		{group: liveFlags, name: "kernel-depth", usage: "show at most `N` kernel frames, and imply --kernel; 0 for all", set: s.setKernelDepth},
		{group: liveFlags, name: "sample", usage: "beside user stacks, record a `LIST` of: kernel, thread, sched, memory, task, system, counters, or all", set: s.addSamplers, choices: samplerNames},

		{group: dumpFlags, name: "watch", usage: "look again during `DURATION`, to tell stuck threads from slow ones", set: duration(&s.watch)},
		{group: leakFlags, name: "leaks", usage: "find the goroutines that can never wake, holding all threads while the heap is copied (default: in core, and when run ends a job)", on: &s.leaks},
		{group: nameFlags, name: "deadline", usage: "print what is known after `DURATION`; 0 for never (default: 30s)", set: s.setDeadline},

		{group: nameFlags, name: "no-lines", usage: "take names from symbol tables alone, and open no DWARF", on: &s.symbols.NoLines},
		{group: nameFlags, name: "no-demangle", usage: "print names as the linker has them", on: &s.symbols.NoDemangle},
		choice(nameFlags, "symbolizer", "", "read DWARF with `WHICH`: auto or delve (default: auto)", &s.symbolizer, "auto", "delve"),
		{group: nameFlags, name: "debug-dir", usage: "look for debug files in `DIR` too; may be repeated", set: s.addDebugDir},
		{group: nameFlags, name: "sysroot", usage: "look for the target's files under `DIR` first", set: s.setSysroot},
		{group: nameFlags, name: "debuginfod", usage: "download debug files from the servers in DEBUGINFOD_URLS", on: &s.debuginfod},

		{group: runFlags, name: "timeout", usage: "dump and end the command after `DURATION`", set: duration(&s.timeout)},
		{group: runFlags, name: "idle", usage: "dump and end the command after `DURATION` without output", set: duration(&s.idle)},
		{group: runFlags, name: "kill-after", usage: "wait `DURATION` between TERM and KILL (default: 2s)", set: duration(&s.killAfter)},

		{group: profileFlags, name: "rate", usage: "sample `HZ` times a second (default: 99)", set: s.setRate},
		{group: profileFlags, name: "duration", short: "d", usage: "stop after `DURATION` (default: at Ctrl-C or exit)", set: duration(&s.duration)},
		choice(profileFlags, "mode", "", "sample by `MODE`: wall (all threads) or cpu (running ones) (default: wall)", &s.mode, "wall", "cpu"),

		{group: perfDataFlags, name: "event", usage: "take the samples of the event `NAME` (default: the first one recorded)", set: s.setEvent},
	}, slices.Concat(s.engineFlags(), s.recorderFlags(), s.reportFlags())...)
}

// setter adapts a function to flag.Value.
type setter func(string) error

func (s setter) Set(value string) error { return s(value) }
func (setter) String() string           { return "" }

// flags returns the flags of some groups, bound to s.
func (s *settings) flags(groups []flagGroup) []ucli.Flag {
	var flags []ucli.Flag
	for _, f := range s.table() {
		if !slices.Contains(groups, f.group) {
			continue
		}
		if f.on != nil {
			flags = append(flags, &ucli.BoolFlag{Name: f.name, Usage: f.usage, Category: string(f.group), Value: *f.on, Destination: f.on, DisableDefaultText: true})
			continue
		}
		generic := &ucli.GenericFlag{Name: f.name, Usage: f.usage, Category: string(f.group), Value: setter(f.set)}
		if f.short != "" {
			generic.Aliases = []string{f.short}
			// urfave/cli sets the other spelling again, from String.
			generic.Value = setter(func(value string) error {
				if value == "" {
					return nil
				}
				return f.set(value)
			})
		}
		flags = append(flags, generic)
	}
	return flags
}
