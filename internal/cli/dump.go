package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"gostack/internal/cli/demo"
	"gostack/internal/dump"
	"gostack/internal/procfs"
	"gostack/internal/runtimes/all"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/internal/supervise"
	"gostack/internal/target"
	"gostack/output"
	"gostack/stack"
)

var dumpCommand = command{
	arguments: "PID...",
	usage:     "show where every thread and goroutine of a process is, and why it waits",
	description: "Each thread is held only while its registers and stack are copied, and one that a stop\n" +
		"could disturb is read without a stop. A thread id stands for its process.\n" +
		"Flags may come before or after the arguments. A bare number as a duration means seconds.",
	flags: []flagGroup{outputFlags, viewFlags, processFlags, stackFlags, liveFlags, dumpFlags, leakFlags, nameFlags},
	run:   dumpProcesses,
}

var demoCommand = command{
	name:        "demo",
	usage:       "start a hung child of our own, dump it, and end it",
	description: "The dump is --brief, to fit on a screen. --brief=false shows all of it.",
	defaults:    func(s *settings) { s.view.brief = true },
	flags:       []flagGroup{outputFlags, viewFlags, stackFlags, liveFlags, dumpFlags, leakFlags, nameFlags},
	run: func(in *invocation) (int, error) {
		if len(in.args) > 0 {
			return 0, misuse("demo takes no arguments")
		}
		pid, end, err := demo.Start()
		if err != nil {
			return 0, fmt.Errorf("cannot start the demo's child: %w", err)
		}
		defer end()
		in.args = []string{strconv.Itoa(pid)}
		return dumpProcesses(in)
	},
}

// A selection is the processes that the user asked for.
type selection struct {
	pids []int
	// named has those that were given by id, and must not be missing.
	named map[int]bool
	// failed is set if some id or name led to no process.
	failed bool
}

func (in *invocation) selectProcesses(verb string) (*selection, error) {
	if len(in.args)+len(in.names) == 0 {
		return nil, misuse("which process? Give its id, or --name NAME")
	}
	var ids []int
	for _, arg := range in.args {
		// Commas and spaces let "$(pgrep -d, x)" and "$(pidof x)" through.
		fields := strings.FieldsFunc(arg, func(r rune) bool { return strings.ContainsRune(", \t\n", r) })
		if len(fields) == 0 {
			return nil, misuse("an argument is empty where a process id should be")
		}
		for _, field := range fields {
			id, err := strconv.ParseInt(field, 10, 32)
			if err != nil || id <= 0 {
				return nil, misuse(fmt.Sprintf("%q is not a process id or a command; to choose processes by name, use --name %s", field, field))
			}
			ids = append(ids, int(id))
		}
	}
	s := &selection{named: map[int]bool{}}
	if err := supervise.CheckProc(); err != nil {
		s.fail(fmt.Sprintf("cannot %s any process: %v", verb, err))
		return s, nil
	}
	for _, id := range ids {
		if pid, err := live.Leader(id); err != nil {
			s.fail(fmt.Sprintf("cannot %s %d: %v", verb, id, err))
		} else {
			s.add(pid)
			s.named[pid] = true
		}
	}
	for _, name := range in.names {
		found := slices.DeleteFunc(procfs.Named(name), isSelf)
		s.add(found...)
		if len(found) == 0 {
			s.fail(fmt.Sprintf("no process is called %q; check the name with ps", name))
		}
	}
	return s, nil
}

func isSelf(pid int) bool { return pid == os.Getpid() }

func (s *selection) fail(message string) {
	say(message)
	s.failed = true
}

func (s *selection) add(pids ...int) {
	for _, pid := range pids {
		if !slices.Contains(s.pids, pid) {
			s.pids = append(s.pids, pid)
		}
	}
}

func dumpProcesses(in *invocation) (int, error) {
	to, session, err := in.prepare(os.Stdout)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	if in.deadlineSet && in.deadline > 0 && in.watch >= in.deadline {
		return 0, misuse("--watch must be shorter than --deadline")
	}
	chosen, err := in.selectProcesses("dump")
	if err != nil {
		return 0, err
	}
	if in.tree {
		chosen.add(slices.DeleteFunc(procfs.Descendants(chosen.pids...), isSelf)...)
	}
	ctx, cancel := in.withDeadline(context.Background())
	defer cancel()
	result, failures := dump.Live(ctx, session, chosen.pids, in.request())
	chosen.report(result, failures)
	if len(result.Processes) == 0 {
		return exitFailed, nil
	}
	if err := in.show(to, result); err != nil || chosen.failed {
		return exitFailed, err
	}
	return exitOK, nil
}

// report says which processes could not be dumped. It is no failure that one
// which we found by ourselves has exited, or that only others have the wanted thread.
func (s *selection) report(result *stack.Snapshot, failures []dump.Failure) {
	for _, f := range failures {
		excused := errors.Is(f.Err, source.ErrGone) && !s.named[f.PID] || errors.Is(f.Err, dump.ErrNoThreads)
		if !excused || len(result.Processes) == 0 {
			s.fail(fmt.Sprintf("cannot dump %d: %v", f.PID, f.Err))
		}
	}
}

// pstack stands in for gdb's script of that name, which takes only a process id.
func pstack(name string, args []string) int {
	usage := "Usage: " + name + " <process-id>"
	if len(args) == 1 && slices.Contains([]string{"-h", "--help"}, args[0]) {
		fmt.Println(usage)
		return exitOK
	}
	if len(args) == 1 && slices.Contains([]string{"-v", "--version"}, args[0]) {
		fmt.Println(name+": gostack", version())
		return exitOK
	}
	in := &invocation{settings: newSettings(), args: args}
	chosen, err := in.selectProcesses("dump")
	if err != nil {
		fmt.Fprintln(os.Stderr, usage)
		return exitFailed
	}
	session := target.NewSession(target.Options{Open: live.OpenImage, Runtimes: all.Plugs(), Tasks: target.NoTasks}, func(string) {})
	ctx, cancel := in.withDeadline(context.Background())
	defer cancel()
	result, failures := dump.Live(ctx, session, chosen.pids, dump.Request{})
	chosen.report(result, failures)
	if output.Text(os.Stdout, result, output.TextOptions{Pstack: true}) != nil || chosen.failed {
		return exitFailed
	}
	return exitOK
}
