package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"gostack/internal/profile"
	"gostack/internal/profile/saved"
	"gostack/internal/target"
	"gostack/output"
	"gostack/stack"
)

var reportCommand = command{
	name:      "report",
	arguments: "FILE...",
	usage:     "print or merge dumps and profiles that were saved as JSON, or a perf.data",
	description: "- is standard input. As text, dumps are printed in turn, and --group merges them.\n" +
		"With --debug-dir, --sysroot or --debuginfod, frames without a name are named by build id.\n" +
		"A perf.data is a file, a pipe or a directory from \"perf record\".",
	flags: []flagGroup{outputFlags, viewFlags, reportFlags, perfDataFlags, nameFlags},
	run:   report,
}

// A reporter reads saved files and applies the flags to them.
type reporter struct {
	*invocation
	opened *target.Session
	// namer is nil unless a flag says where to find names.
	namer *target.Namer
	// modules are those of the profile that is being read.
	modules         []stack.Module
	profiles, ticks int
	modes           map[stack.Mode]bool
	// events has what the files count, with "" for time, and recordings counts those of perf.
	events     map[string]bool
	recordings int
}

func report(in *invocation) (int, error) {
	if len(in.args) == 0 {
		return 0, misuse("which file? Give a saved dump or profile, a perf.data, or - for standard input")
	}
	if in.to > 0 && in.to <= in.from {
		return 0, misuse("--to must be later than --from")
	}
	to, session, err := in.prepare(os.Stdout)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	r := &reporter{invocation: in, opened: session, modes: map[stack.Mode]bool{}, events: map[string]bool{}}
	if in.debuginfod || in.search.Sysroot != nil || len(in.search.DebugDirs) > 0 {
		r.namer = session.Namer()
	}
	if to.format == "json" {
		return exitOK, r.copy(to)
	}
	return exitOK, r.merge(to)
}

// copy writes JSON, one dump or profile after another.
func (r *reporter) copy(to *destination) error {
	var readErr error
	err := to.write(func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 64<<10) // It keeps any error for Flush.
		writeDump := func(d *stack.Snapshot) { _ = output.JSON(out, d) }
		writeRecord := func(record *stack.Record) { _ = output.Record(out, record) }
		readErr = r.read(writeDump, writeRecord)
		if readErr != nil {
			return readErr
		}
		return out.Flush()
	})
	if readErr != nil {
		return readErr
	}
	return err
}

func (r *reporter) merge(to *destination) error {
	sum := to.newSum()
	var dumps []*stack.Snapshot
	keep := sum.AddDump
	if to.format == "text" {
		keep = func(d *stack.Snapshot) { dumps = append(dumps, d) }
	}
	if err := r.read(keep, sum.Add); err != nil {
		return err
	}
	if r.profiles == 0 && len(dumps) > 0 && (len(dumps) == 1 || !r.group || r.view.brief) {
		return to.writeSnapshots(dumps...)
	}
	if err := r.checkUnits(); err != nil {
		return err
	}
	for _, d := range dumps {
		sum.AddDump(d)
	}
	if r.modes[stack.Wall] && r.modes[stack.CPU] {
		say("some of these profiles are in wall mode and some in cpu mode, so their shares do not compare")
	}
	return to.writeProfile(sum.Profile())
}

func (r *reporter) read(dump func(*stack.Snapshot), record func(*stack.Record)) error {
	var shown, emptied int
	sieve := r.newSieve()
	window := profile.NewWindow(r.from, r.to, sieve.before(func(kept *stack.Record) {
		if kept.Tick != nil {
			r.ticks++
		}
		record(kept)
	}))
	handler := saved.Handler{
		Dump: func(d *stack.Snapshot) {
			r.amendDump(d)
			chosen, err := r.narrow(d)
			if err != nil {
				emptied++
				return
			}
			shown++
			dump(chosen)
		},
		Record: func(record *stack.Record) {
			r.amendRecord(record)
			window.Add(record)
		},
		Warn: say,
	}
	for _, name := range r.args {
		if err := r.readInput(name, handler); err != nil {
			return err
		}
	}
	if sieve.filter != nil {
		shown += sieve.filter.Kept
		emptied += sieve.filter.Dropped
	}
	switch {
	case r.profiles > 0 && (r.view.brief || len(r.view.goroutines) > 0):
		return misuse("--brief and --goroutine are for dumps, and these files hold a profile")
	case shown == 0 && emptied > 0:
		return r.view.nothingLeft()
	case r.event != "" && r.recordings == 0:
		return misuse("--event chooses among the events of a perf.data, and none of these files is one")
	case r.from == 0 && r.to == 0:
	case r.profiles == 0:
		return misuse("--from and --to choose a window of a profile, and these files hold only dumps")
	case r.ticks == 0:
		say("no tick lies in the window; --from and --to count from a profile's start")
	}
	return nil
}

// checkUnits refuses to add up counts of different things.
func (r *reporter) checkUnits() error {
	if len(r.events) < 2 {
		return nil
	}
	var units []string
	for _, event := range slices.Sorted(maps.Keys(r.events)) {
		units = append(units, cmp.Or(event, "time"))
	}
	return fmt.Errorf("these files count different things (%s), which cannot be added up; report them apart", strings.Join(units, ", "))
}

func (r *reporter) withTags(own map[string]string) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, own)
	maps.Copy(tags, r.tags)
	return tags
}

func (r *reporter) amendDump(d *stack.Snapshot) {
	d.Tags = r.withTags(d.Tags)
	r.events[""] = true
	for _, p := range d.Processes {
		if r.noArgs {
			p.Args = nil
			for _, t := range p.Threads {
				t.Command = ""
			}
		}
		moduleOf := func(f *stack.Frame) *stack.Module { return profile.ModuleOf(f, p.Modules) }
		for _, t := range p.Threads {
			t.Frames = r.named(t.Frames, moduleOf)
		}
		for _, g := range p.Tasks {
			g.Frames = r.named(g.Frames, moduleOf)
		}
		for _, g := range p.Goroutines {
			g.Frames = r.named(g.Frames, moduleOf)
			if g.CreatedBy != nil {
				g.CreatedBy = &r.named([]stack.Frame{*g.CreatedBy}, moduleOf)[0]
			}
		}
		for i := range p.Leaks {
			leak := &p.Leaks[i]
			leak.Frames = r.named(leak.Frames, moduleOf)
			if leak.CreatedBy != nil {
				leak.CreatedBy = &r.named([]stack.Frame{*leak.CreatedBy}, moduleOf)[0]
			}
		}
	}
}

func (r *reporter) amendRecord(record *stack.Record) {
	switch {
	case record.Profile != nil:
		record.Profile.Tags = r.withTags(record.Profile.Tags)
		r.profiles++
		r.modules = nil
		r.modes[record.Profile.Mode] = true
		r.events[record.Profile.Event] = true
	case record.Process != nil && r.noArgs:
		record.Process.Args = nil
	case record.Module != nil:
		r.modules = append(r.modules, record.Module.Module)
	case record.Location != nil && record.Location.Module != 0:
		l := record.Location
		l.Frames = r.named(l.Frames, func(*stack.Frame) *stack.Module { return &r.modules[l.Module-1] })
	}
}

// named returns frames with those that have no name looked up.
func (r *reporter) named(frames []stack.Frame, moduleOf func(*stack.Frame) *stack.Module) []stack.Frame {
	if r.namer == nil || !slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Function == "" }) {
		return frames
	}
	ctx, cancel := r.withDeadline(context.Background())
	defer cancel()
	var result []stack.Frame
	for i, f := range frames {
		// An address with inlined calls has been looked up in its DWARF already.
		if f.Function == "" && !f.Inlined && (i == 0 || !frames[i-1].Inlined) {
			if m := moduleOf(&f); m != nil {
				result = append(result, r.namer.Name(ctx, f, m)...)
				continue
			}
		}
		result = append(result, f)
	}
	return result
}
