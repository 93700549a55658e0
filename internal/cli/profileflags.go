package cli

import (
	"errors"
	"fmt"
	"strconv"

	"gostack/internal/sampler"
	"gostack/internal/sampler/event"
	"gostack/stack"
)

// engineSettings say how a profile samples running threads.
type engineSettings struct {
	engine, event string
	every         int64
}

func (s *engineSettings) engineFlags() []flag {
	return []flag{
		choice(profileFlags, "engine", "", "sample running threads by `ENGINE`: auto, perf (stops none) or ptrace (default: auto)", &s.engine, "auto", "perf", "ptrace"),
		{group: profileFlags, name: "event", set: s.setEvent,
			usage: "sample at `EVENT`s, not by the clock: one of perf's, such as page-faults, or GROUP:TRACEPOINT, syscall:NAME, call:FUNCTION or write:VARIABLE"},
		{group: profileFlags, name: "every", usage: "sample at one in `N` events (default: what suits the event)", set: s.setEvery},
	}
}

func (s *engineSettings) setEvent(value string) error {
	if s.event != "" {
		return errors.New("a profile has only one event")
	}
	s.event = value
	_, err := event.Parse(value, 0)
	return err
}

func (s *engineSettings) setEvery(value string) error {
	const most = 1 << 28
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < 1 || n > most {
		return fmt.Errorf("want a whole number from 1 to %d", most)
	}
	s.every = n
	return nil
}

// samplerOptions turns the command line into those of a profile.
func (in *invocation) samplerOptions() (options sampler.Options, err error) {
	switch targets := len(in.args) + len(in.names); {
	case targets > 0 && len(in.child) > 0:
		return options, misuse("give either processes or a command after --, not both")
	case targets == 0 && len(in.child) == 0:
		return options, misuse("which process? Give its id, --name NAME, or -- COMMAND")
	}
	options = sampler.Options{
		Mode: stack.Mode(in.mode), Rate: in.rate, Duration: in.duration, Tree: in.tree, NoArgs: in.noArgs,
		Sample: in.sample(), Tags: in.tags, NameDeadline: in.deadline,
	}
	if in.engine != "auto" {
		options.Engine = stack.Engine(in.engine)
	}
	defaults := newSettings()
	switch {
	case in.stop == "all" && (options.Engine == stack.Perf || in.event != ""):
		return options, misuse("perf events stop no thread, so --stop all goes with neither --engine perf nor --event")
	case in.event == "" && in.every != 0:
		return options, misuse("--every counts events, so give --event too; --rate is for the clock")
	case in.event == "":
		return options, nil
	case options.Engine == stack.Ptrace:
		return options, misuse("--event needs perf events, so drop --engine ptrace")
	case in.mode != defaults.mode || in.rate != defaults.rate:
		return options, misuse("--mode and --rate are for the clock; with --event, use --every")
	}
	options.Mode = stack.Events
	options.Event, err = event.Parse(in.event, in.every)
	return options, err
}
