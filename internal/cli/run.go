package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/dump"
	"gostack/internal/supervise"
	"gostack/stack"
)

var runCommand = command{
	name:      "run",
	arguments: "-- COMMAND...",
	usage:     "run a command, and dump its process tree if it hangs",
	description: "Input, output, signals and the exit code pass through. After --timeout or --idle, every\n" +
		"process of the job is dumped to standard error, and gets TERM and then KILL; the exit\n" +
		"code is 124. A cancelled job is dumped first, and SIGQUIT dumps and goes on.\n" +
		"Exit codes 125, 126 and 127 mean that gostack failed, or the command could not start.",
	flags: []flagGroup{runFlags, outputFlags, viewFlags, stackFlags, liveFlags, dumpFlags, leakFlags, nameFlags},
	run:   run,
}

func run(in *invocation) (int, error) {
	if len(in.child) == 0 {
		return 0, misuse("which command? Put it after --")
	}
	// With --output, the log gets text and the file gets the format.
	forLog := *in.settings
	var file *destination
	if in.output != "" {
		var err error
		file, err = in.destination(os.Stdout)
		if err != nil {
			return 0, err
		}
		forLog.output = ""
		forLog.format = "text"
	}
	stderr, session, err := forLog.prepare(os.Stderr)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	log := &jobLog{destination: stderr}
	defer log.finish()
	options := supervise.Options{Timeout: in.timeout, Idle: in.idle, KillAfter: in.killAfter, DumpTime: in.dumpTime(), Warn: say}
	request := in.request()
	request.Lineage = true
	var dumps []*stack.Snapshot
	options.Dump = func(ctx context.Context, reason string, pids []int, ending bool) {
		defer messages.Load().shared.Store(!ending)
		request.Leaks = in.wantsLeaks(ending)
		result, failures := dump.Live(ctx, session, pids, request)
		result.Notes = slices.Insert(result.Notes, 0, reason)
		result = in.narrowOrWhole(result)
		dumps = append(dumps, result)
		// The file comes first, since the log may be a pipe that nobody reads.
		if file != nil && len(result.Processes) > 0 {
			reportError(file.writeSnapshots(dumps...))
		}
		say(reason + "; dumping its processes")
		(&selection{}).report(result, failures)
		in.hintFor(result)
		reportError(log.dump(result, ending))
	}
	// We cannot tell whether the command has finished its last line.
	messages.Load().shared.Store(true)
	outcome, err := supervise.Run(in.child, options)
	if err != nil {
		messages.Load().shared.Store(false)
		return startFailureCode(err), err
	}
	if outcome.TimedOut {
		return exitTimedOut, nil
	}
	in.interrupted = outcome.Signal == unix.SIGINT
	return outcome.Code, nil
}

func reportError(err error) {
	if err != nil {
		say(err.Error())
	}
}

// startFailureCode returns the exit code for a command that was not started.
func startFailureCode(err error) int {
	var start *supervise.StartError
	switch {
	case !errors.As(err, &start):
		return exitRunFailed
	case start.Missing():
		return exitNotFound
	}
	return exitNotExecutable
}
