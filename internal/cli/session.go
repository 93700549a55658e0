package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"gostack/internal/dump"
	"gostack/internal/module/debuginfod"
	"gostack/internal/runtimes/all"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/internal/target"
	"gostack/walk"
)

// prepare does what every command starts with: it checks the output, and then
// opens a session, which the caller must close.
func (s *settings) prepare(standard *os.File) (*destination, *target.Session, error) {
	to, err := s.destination(standard)
	if err != nil {
		return nil, nil, err
	}
	session, err := s.session()
	return to, session, err
}

// The meanings of the values of --stop, --goroutines and --unwind.
var (
	stopModes   = map[string]source.Stop{"each": source.StopEach, "all": source.StopAll, "none": source.StopNone}
	taskModes   = map[string]target.Tasks{"grouped": target.GroupedTasks, "all": target.AllTasks, "none": target.NoTasks}
	unwindModes = map[string]walk.Unwind{"auto": walk.Auto, "fp": walk.FramePointers, "cfi": walk.Tables}
)

// session turns the settings into a pipeline.
func (s *settings) session() (*target.Session, error) {
	options := target.Options{
		Open: live.OpenImage, Runtimes: all.Plugs(),
		Stop: stopModes[s.stop], Tasks: taskModes[s.goroutines],
		Kernel: s.sample().Kernel, KernelDepth: s.kernelDepth,
		Walk:    walk.Options{Depth: s.depth, Unwind: unwindModes[s.unwind]},
		Symbols: s.symbols, Search: s.search,
	}
	if s.native {
		options.Runtimes = all.Native()
	}
	options.Symbols.Delve = s.symbolizer == "delve"
	if options.Symbols.Delve && s.symbols.NoLines {
		return nil, misuse("--symbolizer delve reads DWARF, which --no-lines forbids; drop one of them")
	}
	switch {
	case len(s.view.goroutines) == 0:
		options.Select = s.chosenThread()
	case options.Tasks == target.NoTasks:
		return nil, misuse("--goroutine chooses what --goroutines none leaves out; drop one of them")
	default:
		// The choice is made later, and a goroutine in a group would not have its own wait.
		options.Tasks = target.AllTasks
	}
	if s.leaks && options.Stop == source.StopNone {
		return nil, misuse("--leaks holds all threads, which --stop none forbids; drop one of them")
	}
	if s.debuginfod {
		client, err := debuginfod.FromEnvironment()
		if err != nil {
			return nil, misuse("--debuginfod: " + err.Error())
		}
		client.Progress = reportDownload
		options.Search.Debuginfod = client
	}
	return target.NewSession(options, say), nil
}

func reportDownload(label string, done, total int64) {
	const megabyte = 1e6
	progress := fmt.Sprintf("%.1f MB", float64(done)/megabyte)
	if total > 0 {
		progress = fmt.Sprintf("%.1f of %.1f MB", float64(done)/megabyte, float64(total)/megabyte)
	}
	say("downloading debug information for " + label + ": " + progress)
}

// request says what a dump holds.
func (s *settings) request() dump.Request {
	r := dump.Request{Lineage: s.tree, NoArgs: s.noArgs, Watch: s.watch, Sample: s.sample(), Tags: s.tags}
	r.Sample.Thread = true
	r.Leaks = s.wantsLeaks(false)
	return r
}

// wantsLeaks reports whether a dump looks for leaks. Unless the user has said,
// it does if the pause costs nothing, as when the process has ended or is about to.
func (s *settings) wantsLeaks(pauseIsFree bool) bool {
	if s.leaksSet {
		return s.leaks
	}
	return pauseIsFree && stopModes[s.stop] != source.StopNone && taskModes[s.goroutines] != target.NoTasks
}

// dumpTime is how long one dump may take, or 0 for no limit. Time spent
// watching comes on top of the default.
func (s *settings) dumpTime() time.Duration {
	if s.deadlineSet {
		return s.deadline
	}
	return s.deadline + s.watch
}

// withDeadline bounds one dump.
func (s *settings) withDeadline(parent context.Context) (context.Context, context.CancelFunc) {
	if limit := s.dumpTime(); limit > 0 {
		return context.WithTimeout(parent, limit)
	}
	return context.WithCancel(parent)
}
