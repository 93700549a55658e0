package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"gostack/internal/target"
	"gostack/output"
	"gostack/stack"
)

var reportCommand = command{
	name:      "report",
	arguments: "FILE...",
	usage:     "print, merge or compare saved dumps and profiles, folded stacks, or a perf.data",
	description: "- is standard input. As text, dumps are printed in turn, and --group merges them.\n" +
		"With --base, it shows what grew and what shrank, between two profiles or two dumps.\n" +
		"With --debug-dir, --sysroot or --debuginfod, frames without a name are named by build id.\n" +
		"A perf.data is a file, a pipe or a directory from \"perf record\".",
	flags: []flagGroup{outputFlags, viewFlags, reportFlags, compareFlags, perfDataFlags, nameFlags},
	run:   report,
}

// A reporter reads some saved files and applies the flags to them.
type reporter struct {
	*invocation
	files  []string
	opened *target.Session
	// namer is nil unless a flag says where to find names.
	namer *target.Namer
	// modules are those of the profile that is being read.
	modules []stack.Module
	// asJSON is set if what is read is to be written as JSON.
	asJSON bool
	contents
}

func report(in *invocation) (int, error) {
	if len(in.args) == 0 {
		return 0, misuse("which file? Give a saved dump or profile, folded stacks, a perf.data, or - for standard input")
	}
	if in.bounds.Backwards() {
		return 0, misuse("--to must be later than --from")
	}
	to, session, err := in.prepare(os.Stdout)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	r := &reporter{invocation: in, files: in.args, opened: session}
	if in.debuginfod || in.search.Sysroot != nil || len(in.search.DebugDirs) > 0 {
		r.namer = session.Namer()
	}
	switch {
	case len(in.bases) > 0:
		return exitOK, r.compare(to)
	case to.format == "json":
		return exitOK, r.copy(to)
	}
	return exitOK, r.merge(to)
}

// copy writes JSON, one dump or profile after another.
func (r *reporter) copy(to *destination) error {
	var readErr error
	r.asJSON = true
	err := to.write(func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 64<<10) // It keeps any error for Flush.
		writeDump := func(d *stack.Snapshot) { _ = output.JSON(out, d) }
		writeRecord := func(record *stack.Record) { _ = output.Record(out, record) }
		readErr = r.readSome(writeDump, writeRecord)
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
	if err := r.readSome(keep, sum.Add); err != nil {
		return err
	}
	if r.profiles == 0 && len(dumps) > 0 && (len(dumps) == 1 || !r.group || r.view.brief) {
		return to.writeSnapshots(dumps...)
	}
	for _, d := range dumps {
		sum.AddDump(d)
	}
	result := sum.Profile()
	if err := checkUnits(result); err != nil {
		return err
	}
	if hasMode(result, stack.Wall) && hasMode(result, stack.CPU) {
		say("some of these profiles are in wall mode and some in cpu mode, so their shares do not compare")
	}
	return to.writeProfile(result)
}

func hasMode(p *stack.Profile, mode stack.Mode) bool {
	return slices.ContainsFunc(p.Sources, func(s *stack.Source) bool { return s.Mode == mode })
}

// checkUnits refuses to add up counts of different things.
func checkUnits(p *stack.Profile) error {
	var units []string
	for _, source := range p.Sources {
		switch {
		case source.Event != "":
			units = append(units, source.Event)
		case source.Mode == stack.Folded:
			units = append(units, "the samples of folded stacks")
		default:
			units = append(units, "time")
		}
	}
	slices.Sort(units)
	units = slices.Compact(units)
	if len(units) < 2 {
		return nil
	}
	return fmt.Errorf("these files count different things (%s), which cannot be added up; report them apart", strings.Join(units, ", "))
}
