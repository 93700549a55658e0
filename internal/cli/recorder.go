package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/dump"
	"gostack/internal/explain"
	"gostack/internal/host"
	"gostack/internal/procfs"
	"gostack/internal/sampler"
	"gostack/internal/sampler/history"
	"gostack/internal/target"
	"gostack/internal/trigger"
	"gostack/output"
	"gostack/stack"
)

// A flight is a profile that keeps only its latest samples, and saves those at each incident.
type flight struct {
	*invocation
	sampler *sampler.Sampler
	session *target.Session
	files   *series
	// signals gets SIGUSR1.
	signals chan os.Signal

	// The rest is set by begin.
	history     *history.History
	watch       *trigger.Watch
	saved, lost int
}

func recordFlight(in *invocation) (int, error) {
	options, err := in.samplerOptions()
	if err != nil {
		return 0, err
	}
	files, err := in.newSeries()
	if err != nil {
		return 0, err
	}
	f, err := in.newFlight(options, files)
	if err != nil {
		return 0, err
	}
	defer f.session.Close()
	stop := awaitInterruption()
	f.files.hurry = stop.hurry
	return in.sampleTargets(stop, &sampling{
		Sampler: f.sampler, take: f.record,
		stdout: f.files.first.commandOutput(), stderr: os.Stderr, kept: []os.Signal{unix.SIGUSR1},
	})
}

// newFlight checks the conditions. The caller must close the session.
func (in *invocation) newFlight(options sampler.Options, files *series) (*flight, error) {
	if err := in.fitConditions(&options); err != nil {
		return nil, err
	}
	session, err := in.session()
	if err != nil {
		return nil, err
	}
	f := &flight{invocation: in, sampler: sampler.New(session, options), session: session, files: files, signals: make(chan os.Signal, 1)}
	signal.Notify(f.signals, unix.SIGUSR1)
	host.PrepareLongRun()
	return f, nil
}

// record is the flight recorder's sampling.take.
func (f *flight) record(ctx context.Context, pids []int) error {
	f.begin(pids)
	say(fmt.Sprintf("keeping the last %v; \"kill -USR1 %d\" saves it", f.kept(), os.Getpid()))
	summary := f.sampler.Follow(ctx, f.history, func(now stack.Summary) { f.update(elapsed(now)) })
	// With nothing else to save it, the profile would be lost.
	if f.saved+f.lost == 0 && len(f.conditions) == 0 && !f.sampler.Finished() && !f.watch.Pending() {
		f.watch.Request(stack.CauseEnd, elapsed(summary))
	}
	f.finish(elapsed(summary))
	say(output.Sampling(&summary))
	return f.outcome()
}

func elapsed(s stack.Summary) time.Duration { return time.Duration(s.DurationUS) * time.Microsecond }

func (f *flight) begin(pids []int) {
	// Starting a command has ignored the signal again, if our caller did.
	signal.Notify(f.signals, unix.SIGUSR1)
	f.tryThreads(pids)
	if len(pids) > 0 && f.chosenThread() != nil && !f.view.threadMatched.Load() {
		say("no thread matches --thread yet; a dump shows their ids and names")
	}
	if f.sampler.Until != 0 {
		pids = []int{f.sampler.Until}
	}
	header := stack.Header{Rate: f.rate}
	f.history = history.New(f.kept() + trigger.LongestFollowUp)
	f.watch = trigger.NewWatch(f.history, trigger.Options{
		Conditions: f.conditions, Keep: f.kept(), Period: header.Period(), Own: f.view.own,
		Targets: pids, AtExit: f.records(), Dump: f.dump, Look: f.look,
	})
	if len(f.conditions) > 0 {
		f.history.OnTick = f.watch.See
	}
}

func (f *flight) update(now time.Duration) {
	select {
	case <-f.signals:
		f.watch.Request(stack.CauseSignal, now)
	default:
	}
	if incident := f.watch.Update(now); incident != nil {
		f.save(incident, now)
	}
}

func (f *flight) finish(now time.Duration) {
	if incident := f.watch.Finish(now, f.sampler.Finished()); incident != nil {
		f.save(incident, now)
	}
}

func (f *flight) outcome() error {
	if f.lost > 0 {
		return fmt.Errorf("%d of %d incidents could not be saved", f.lost, f.lost+f.saved)
	}
	return nil
}

func (f *flight) dump() *stack.Snapshot { return f.takeDump(f.request()) }

func (f *flight) look() *stack.Snapshot {
	request := f.request()
	request.OnlyBlocked = true
	return f.takeDump(request)
}

// takeDump returns nil if no target could be read.
func (f *flight) takeDump(request dump.Request) *stack.Snapshot {
	// Ticks are missed meanwhile.
	const longest = 5 * time.Second
	limit := longest
	if f.deadlineSet && f.deadline > 0 {
		limit = f.deadline
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	pids := f.watch.Living()
	if f.tree {
		pids = slices.Concat(pids, slices.DeleteFunc(procfs.Descendants(pids...), isSelf))
		slices.Sort(pids)
		pids = slices.Compact(pids)
	}
	var result *stack.Snapshot
	f.sampler.Aside(ctx, func() { result, _ = dump.Live(ctx, f.session, pids, request) }) // A target may exit at any time.
	if result == nil || len(result.Processes) == 0 {
		return nil
	}
	explain.Mark(result, f.view.own)
	return result
}

// save writes one file. A failure loses only that one.
func (f *flight) save(incident *stack.Incident, now time.Duration) {
	at := time.Duration(incident.AtUS) * time.Microsecond
	replay := func(emit func(*stack.Record)) {
		f.history.Replay(at-f.kept(), now, *incident, f.newSieve().before(emit))
	}
	path, err := f.files.add(f.history.Header.Time.Add(at), func(to *destination) error { return to.writeRecords(replay) })
	reason := output.Reason(incident)
	switch {
	case err != nil:
		f.lost++
		say(fmt.Sprintf("%v; lost: %s", err, reason))
	case path == "":
		f.saved++
	default:
		f.saved++
		say("saved " + path + ": " + reason)
	}
}

// writeRecords writes a whole profile, or leaves the file as it was.
func (d *destination) writeRecords(replay func(emit func(*stack.Record))) error {
	if d.format != "json" {
		sum := d.newSum()
		replay(sum.Add)
		return d.writeProfile(sum.Profile())
	}
	return d.write(func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 64<<10)
		replay(func(r *stack.Record) { _ = output.Record(out, r) }) // The writer keeps any error for Flush.
		return out.Flush()
	})
}
