package cli

import (
	"errors"
	"fmt"
	"time"

	"gostack/internal/explain"
	"gostack/internal/profile"
	"gostack/internal/profile/saved"
	"gostack/stack"
)

// contents is what a reporter has found in its files, and what the flags left of that.
type contents struct {
	// refusal is set once a flag does not suit a profile. Nothing more is handed on then.
	refusal error
	// recordings counts the files of perf, and incidents the profiles with a dump in them.
	profiles, recordings, incidents, ticks int
	// kept and dropped count samples and dumps.
	kept, dropped int
	// first and last are the times of the earliest profile's start and of the latest's end.
	first, last time.Time
	// header is that of the profile that is being read, as it was saved.
	header stack.Header
}

// readSome is read for files of which something must be left. It skips a dump of which nothing is.
func (r *reporter) readSome(dump func(*stack.Snapshot), record func(*stack.Record)) error {
	err := r.read(func(d *stack.Snapshot, emptied bool) {
		if !emptied {
			dump(d)
		}
	}, record)
	if err == nil && r.kept == 0 && r.dropped > 0 {
		return r.nothingLeft()
	}
	return err
}

// read hands on the part of the files that the flags choose.
func (r *reporter) read(dump func(d *stack.Snapshot, emptied bool), record func(*stack.Record)) error {
	filter := profile.NewFilter(explain.NewFilter(r.view.focus, r.view.ignore))
	filter.Thread = r.chosenThread()
	filter.OnlyRunning = stack.Mode(r.onlyMode) == stack.CPU
	window := r.bounds.Window(func(inside *stack.Record) {
		if inside.Tick != nil {
			r.ticks++
		}
		if kept := filter.Apply(inside); kept != nil {
			record(kept)
		}
	})
	handler := saved.Handler{
		Dump: func(d *stack.Snapshot) {
			r.amendDump(d)
			dump(r.choose(d))
		},
		Record: func(record *stack.Record) {
			r.observe(record)
			if r.refusal == nil {
				r.amendRecord(record)
				window.Add(record)
			}
		},
		Warn: say,
	}
	for _, name := range r.files {
		if err := r.readInput(name, handler); err != nil {
			return err
		}
		if r.refusal != nil {
			return misuse(inputName(name) + " " + r.refusal.Error())
		}
	}
	r.kept += filter.Kept
	r.dropped += filter.Dropped
	return r.checkFlags()
}

// choose returns the part of a dump that the flags choose, which may have no process.
func (r *reporter) choose(d *stack.Snapshot) (chosen *stack.Snapshot, emptied bool) {
	chosen, err := r.narrow(d)
	if err != nil {
		chosen = new(*d)
		chosen.Processes = nil
	}
	// With --goroutine, narrow has taken what either flag chooses.
	if named := r.chosenThread(); named != nil && len(r.view.goroutines) == 0 {
		chosen = explain.ChooseThreads(chosen, func(t *stack.Thread) bool {
			return named(t.TID, t.Name) || t.RuntimeName != "" && named(t.TID, t.RuntimeName)
		})
	}
	if stack.Mode(r.onlyMode) == stack.CPU {
		chosen = explain.ChooseThreads(chosen, func(t *stack.Thread) bool { return t.State == stack.Running })
	}
	emptied = len(chosen.Processes) == 0 && len(d.Processes) > 0
	if emptied {
		r.dropped++
	} else {
		r.kept++
	}
	return chosen, emptied
}

// observe follows the records as they were saved.
func (r *reporter) observe(record *stack.Record) {
	switch {
	case record.Profile != nil && r.refusal == nil:
		r.header = *record.Profile
		r.refusal = r.unsuited()
		r.profiles++
		if r.header.Incident != nil && r.header.Incident.Dump != nil {
			r.incidents++
		}
	case record.End != nil:
		first := r.header.First()
		last := first.Add(time.Duration(record.End.DurationUS) * time.Microsecond)
		if r.profiles == 1 || first.Before(r.first) {
			r.first = first
		}
		if last.After(r.last) {
			r.last = last
		}
		if r.bounds.Recurs(r.header.Time, first, last) {
			say("that time of day comes again later in the profile; to choose the day, give a date, as in " + last.Local().Format("2006-01-02T15:04"))
		}
	}
}

// unsuited returns an error, to follow a file's name, if a flag asks for what a profile does not hold.
func (r *reporter) unsuited() error {
	switch mode := r.header.Mode; {
	case mode == stack.Folded && r.asJSON:
		return errors.New("has folded stacks, which lack the threads and times of JSON; choose another --format")
	case mode == stack.Folded && (r.onlyMode != "" || r.chosenThread() != nil || !r.bounds.Open()):
		return errors.New("has folded stacks, which lack the states, threads and times for --mode, --thread, --from and --to")
	case mode == stack.Events && r.onlyMode != "":
		return fmt.Errorf("counts %s events, and --mode is for profiles of time", r.header.Event)
	case mode == stack.CPU && stack.Mode(r.onlyMode) == stack.Wall:
		return errors.New("was recorded in cpu mode, so it lacks the waits for --mode wall")
	}
	return nil
}

var errNoRecording = misuse("--event chooses among the events of a perf.data, and none of these files is one")

// checkFlags refuses a flag that none of the files had a use for.
func (r *reporter) checkFlags() error {
	switch {
	case r.profiles > r.incidents && (r.view.brief || len(r.view.goroutines) > 0):
		return misuse("--brief and --goroutine are for dumps, and these files hold a profile")
	case r.event != "" && r.recordings == 0 && len(r.bases) == 0:
		return errNoRecording
	case r.bounds.Open():
	case r.profiles == 0:
		return misuse("--from and --to choose a window of a profile, and these files hold only dumps")
	case r.ticks > 0:
	case r.bounds.From.Time.IsZero() && r.bounds.To.Time.IsZero():
		say("no tick lies in the window; --from and --to count from a profile's start")
	default:
		const layout = "2006-01-02T15:04:05Z07:00"
		say("no tick lies in the window; the samples are from " + r.first.Local().Format(layout) + " to " + r.last.Local().Format(layout))
	}
	return nil
}

func (r *reporter) nothingLeft() error {
	flags := r.view.selectors()
	if r.chosenThread() != nil {
		if !r.view.threadMatched.Load() && len(flags) == 0 {
			return errors.New("no thread matches --thread; run it without to see their ids and names")
		}
		flags = append(flags, "--thread")
	}
	if stack.Mode(r.onlyMode) == stack.CPU {
		flags = append(flags, "--mode cpu")
	}
	return nothingLeftBy(flags)
}
