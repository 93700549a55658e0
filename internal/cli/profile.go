package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"gostack/internal/sampler"
	"gostack/internal/source/live"
	"gostack/output"
	"gostack/stack"
)

var profileCommand = command{
	name:      "profile",
	arguments: "PID... | -- COMMAND...",
	usage:     "sample stacks over time, to show where processes run and wait",
	description: "Samples until --duration, Ctrl-C or the target's exit. Try -o profile.html for a flame graph,\n" +
		"or -o profile.jsonl to keep every sample for \"gostack report\".\n" +
		"A COMMAND that exits gives its exit code, and one that outlasts the profile is ended.\n" +
		"To catch what is rare, try --keep 60s --when stall=200ms -o 'stall-%t.jsonl'.",
	flags: []flagGroup{outputFlags, processFlags, profileFlags, recorderFlags, stackFlags, liveFlags, nameFlags},
	run:   takeProfile,
}

func takeProfile(in *invocation) (int, error) {
	if in.records() {
		return recordFlight(in)
	}
	if in.maxFiles != 0 {
		return 0, misuse("--max-files is for the flight recorder, so give --keep or --when too")
	}
	options, err := in.samplerOptions()
	if err != nil {
		return 0, err
	}
	to, session, err := in.prepare(os.Stdout)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	s := sampler.New(session, options)
	stop := awaitInterruption()
	to.hurry = stop.hurry
	return in.sampleTargets(stop, &sampling{
		Sampler: s, stdout: to.commandOutput(), stderr: os.Stderr,
		take: func(ctx context.Context, pids []int) error { return in.sampleTo(ctx, s, to, pids) },
	})
}

// A sampling is what a command does with a sampler, once that has its targets.
type sampling struct {
	*sampler.Sampler
	// take samples until ctx ends. pids are the targets that were running
	// already, so there are none for a command of ours.
	take func(ctx context.Context, pids []int) error
	// stdout and stderr are those of a command of ours, which does not get the kept signals.
	stdout, stderr *os.File
	kept           []os.Signal
}

// commandOutput returns the standard output for a command, whose own could spoil ours.
func (d *destination) commandOutput() *os.File {
	if d.stream == os.Stdout && d.format != "text" {
		return os.Stderr
	}
	return os.Stdout
}

// sampleTargets gives the sampler the processes or the command, and samples them.
func (in *invocation) sampleTargets(stop *interruption, s *sampling) (int, error) {
	if err := s.Prepare(); err != nil {
		return exitFailed, err
	}
	messages.Store(&outlet{file: os.Stderr, hurry: stop.hurry})
	if len(in.child) > 0 {
		return in.profileChild(stop, s)
	}
	chosen, err := in.selectProcesses("profile")
	if err != nil {
		return 0, err
	}
	var added []int
	for _, pid := range chosen.pids {
		err := s.Add(pid)
		if err == nil {
			added = append(added, pid)
		}
		// It is no failure that one of several processes found by name has exited.
		excused := errors.Is(err, live.ErrGone) && !chosen.named[pid] && len(chosen.pids) > 1
		if err != nil && !excused {
			chosen.fail(fmt.Sprintf("cannot profile %d: %v", pid, err))
		}
	}
	if s.Empty() {
		return exitFailed, nil
	}
	if err := s.Arm(); err != nil {
		return exitFailed, err
	}
	if err := s.take(stop.ctx, added); err != nil || chosen.failed {
		return exitFailed, err
	}
	return exitOK, nil
}

// A runFunc takes a profile, as Sampler.Run does.
type runFunc func(emit func(*stack.Record), flush func(stack.Summary) error) (stack.Summary, error)

// sampleTo takes a profile and writes it. pids are as for sampling.take.
func (in *invocation) sampleTo(ctx context.Context, s *sampler.Sampler, to *destination, pids []int) error {
	// Two kinds of output on one terminal would garble each other.
	meter := newProgress(s.Until == 0 && (to.format != "json" || !isTerminal(to.stream)))
	var samples int
	sieve := in.newSieve()
	run := func(emit func(*stack.Record), flush func(stack.Summary) error) (stack.Summary, error) {
		keep := sieve.before(emit)
		return s.Run(ctx, func(r *stack.Record) {
			if r.Tick != nil {
				samples += len(r.Tick.Samples)
			}
			keep(r)
		}, flush)
	}
	record := sumProfile
	if to.format == "json" {
		record = streamProfile
	}
	in.tryThreads(pids)
	summary, err := record(run, to, meter)
	if err != nil {
		return err
	}
	in.tryThreads(pids)
	if to.format != "text" || to.stream != os.Stdout {
		say(output.Sampling(&summary))
	}
	// A thread of a command may have come and gone without being asked about.
	if samples > 0 || len(pids) > 0 || s.Mode == stack.Wall && summary.Taken > 1 {
		if err := sieve.finish(); err != nil {
			return err
		}
	}
	switch {
	case samples > 0:
	case s.Event != nil && s.Event.Every > 1:
		say(fmt.Sprintf("no samples: no chosen thread had %d %s events; try a smaller --every", s.Event.Every, s.Event.Name))
	case s.Event != nil:
		say(fmt.Sprintf("no samples: no chosen thread had a %s event", s.Event.Name))
	case summary.Taken == 0 || s.Until != 0 && summary.Taken == 1:
		say("no samples: the profile ended before its first tick; try a higher --rate")
	case s.Mode == stack.CPU:
		say("no samples: no chosen thread was running at any tick; --mode wall shows where they wait")
	default:
		say("no samples: the target had exited, or no thread matches --thread")
	}
	return nil
}

// sumProfile adds the samples up, and writes them at the end.
func sumProfile(run runFunc, to *destination, meter *progress) (stack.Summary, error) {
	sum := to.newSum()
	// A run fails only if its last argument does.
	summary, _ := run(sum.Add, func(now stack.Summary) error {
		meter.show(now)
		return nil
	})
	meter.clear()
	result := sum.Profile()
	err := to.writeProfile(result)
	if err != nil && to.path != "" {
		// The samples exist nowhere else, and may have taken hours.
		_ = output.ProfileText(messages.Load(), result, output.TextOptions{})
	}
	return summary, err
}

// streamProfile writes each record as it comes. It stops at the first failure to
// write, and what was written until then can be read.
func streamProfile(run runFunc, to *destination, meter *progress) (stack.Summary, error) {
	file, err := to.openStream()
	if err != nil {
		return stack.Summary{}, err
	}
	out := bufio.NewWriterSize(&outlet{file: file, hurry: to.hurry}, 64<<10)
	write := func(r *stack.Record) {
		_ = output.Record(out, r) // The writer keeps the error for Flush.
	}
	summary, err := run(write, func(now stack.Summary) error {
		meter.show(now)
		return out.Flush()
	})
	meter.clear()
	if to.path != "" {
		err = cmp.Or(err, file.Close())
	}
	return summary, streamError(file, err)
}
