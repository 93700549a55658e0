package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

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
		"A COMMAND that exits gives its exit code, and one that outlasts the profile is ended.",
	flags: []flagGroup{outputFlags, processFlags, profileFlags, stackFlags, liveFlags, nameFlags},
	run:   takeProfile,
}

func takeProfile(in *invocation) (int, error) {
	switch targets := len(in.args) + len(in.names); {
	case targets > 0 && len(in.child) > 0:
		return 0, misuse("give either processes or a command after --, not both")
	case targets == 0 && len(in.child) == 0:
		return 0, misuse("which process? Give its id, --name NAME, or -- COMMAND")
	}
	to, session, err := in.prepare(os.Stdout)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	s := sampler.New(session, sampler.Options{
		Mode: stack.Mode(in.mode), Rate: in.rate, Duration: in.duration, Tree: in.tree, NoArgs: in.noArgs,
		Sample: in.sample(), Tags: in.tags, NameDeadline: in.deadline,
	})
	signals := []os.Signal{unix.SIGINT, unix.SIGTERM}
	if !signal.Ignored(unix.SIGHUP) {
		signals = append(signals, unix.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	// A later signal ends us outright. One that comes at once is only an echo, as from timeout(1).
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	if len(in.child) > 0 {
		return profileChild(ctx, in.child, s, to)
	}
	chosen, err := in.selectProcesses("profile")
	if err != nil {
		return 0, err
	}
	for _, pid := range chosen.pids {
		if err := s.Add(pid); err != nil && (chosen.named[pid] || !errors.Is(err, live.ErrGone) || len(chosen.pids) == 1) {
			chosen.fail(fmt.Sprintf("cannot profile %d: %v", pid, err))
		}
	}
	if s.Empty() {
		return exitFailed, nil
	}
	if err := sample(ctx, s, to); err != nil || chosen.failed {
		return exitFailed, err
	}
	return exitOK, nil
}

// sample takes a profile and writes it.
func sample(ctx context.Context, s *sampler.Sampler, to *destination) error {
	// Two kinds of output on one terminal would garble each other.
	meter := newProgress(s.Until == 0 && (to.format != "json" || !isTerminal(to.stream)))
	defer meter.clear()
	var samples int
	count := func(r *stack.Record) {
		if r.Tick != nil {
			samples += len(r.Tick.Samples)
		}
	}
	var summary stack.Summary
	var err error
	if to.format == "json" {
		summary, err = streamProfile(ctx, s, to, count, meter)
	} else {
		sum := to.newSum()
		summary, _ = s.Run(ctx, func(r *stack.Record) { count(r); sum.Add(r) }, func(now stack.Summary) error { meter.show(now); return nil })
		meter.clear()
		err = to.writeProfile(sum.Profile())
	}
	if meter.clear(); err != nil {
		return err
	}
	if to.format != "text" || to.stream != os.Stdout {
		say(output.Sampling(&summary))
	}
	switch {
	case samples > 0:
	case summary.Taken == 0 || s.Until != 0 && summary.Taken == 1:
		say("no samples: the profile ended before its first tick; try a higher --rate")
	case s.Mode == stack.CPU:
		say("no samples: no chosen thread was running at any tick; --mode wall shows where they wait")
	default:
		say("no samples: the target had exited, or no thread matches --thread")
	}
	return nil
}

func streamProfile(ctx context.Context, s *sampler.Sampler, to *destination, count func(*stack.Record), meter *progress) (stack.Summary, error) {
	file, err := to.openStream()
	if err != nil {
		return stack.Summary{}, err
	}
	out := bufio.NewWriterSize(quietPipe{file}, 64<<10)
	summary, err := s.Run(ctx, func(r *stack.Record) {
		count(r)
		_ = output.Record(out, r) // out keeps the error for Flush
	}, func(now stack.Summary) error {
		meter.show(now)
		return out.Flush()
	})
	if to.path != "" {
		err = errors.Join(err, file.Close())
	}
	return summary, streamError(file, err)
}

// progress is a line on the terminal that is written over and over.
type progress struct{ enabled, shown bool }

func newProgress(wanted bool) *progress {
	return &progress{enabled: wanted && isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"}
}

func (p *progress) show(s stack.Summary) {
	// A job in the background must leave the terminal alone.
	if !p.enabled || inBackground(os.Stderr) {
		return
	}
	elapsed := (time.Duration(s.DurationUS) * time.Microsecond).Truncate(time.Second)
	// The cursor goes back to the margin, where a message would start.
	fmt.Fprintf(os.Stderr, "\x1b[K%s, %d ticks, %d missed; Ctrl-C ends\r", elapsed, s.Taken, s.Missed)
	p.shown = true
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		p.shown = false
	}
}

func inBackground(terminal *os.File) bool {
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) != unix.Getpgrp()
}
