package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/sampler"
	"gostack/internal/source/live"
	"gostack/internal/supervise"
	"gostack/ptrace"
)

// How long a command that outlasts its profile gets to exit: after a signal
// that it may have had too, as with Ctrl-C, and then after our TERM.
const (
	interruptGrace = 500 * time.Millisecond
	termGrace      = 5 * time.Second
)

// profileChild starts a command and profiles it. Only --duration or a signal
// ends the command: it is left to finish if the profile fails.
func (in *invocation) profileChild(stop *interruption, s *sampling) (int, error) {
	caught := supervise.CatchSignals()
	child, err := in.startChild(s)
	var notStarted *supervise.StartError
	if errors.As(err, &notStarted) {
		return startFailureCode(err), err
	}
	if err != nil {
		return exitFailed, err
	}
	stop.child.Store(child)
	stop.listen()
	child.PassSignals(caught, s.kept...)
	end := sync.OnceFunc(func() { endChild(stop.ctx, child) })
	// A signal must end the command even while our output is blocked.
	defer context.AfterFunc(stop.ctx, end)()

	code := exitFailed
	if !s.NeedsHeldCommand() {
		err = attach(s.Sampler, child.PID)
	}
	if err != nil {
		say(fmt.Sprintf("cannot profile %s: %v", in.child[0], err))
		awaitChild(stop.ctx, child, end)
	} else {
		code = in.sampleChild(stop.ctx, s, child, end)
	}
	in.interrupted = child.Outcome().Signal == unix.SIGINT
	return code, nil
}

// startChild starts the command. If the sampler needs it held, it is attached too.
func (in *invocation) startChild(s *sampling) (*supervise.Child, error) {
	if !s.NeedsHeldCommand() {
		return supervise.Start(in.child, s.stdout, s.stderr)
	}
	return supervise.StartHeld(in.child, s.stdout, s.stderr, func(command ptrace.Launched) error {
		if err := s.RunLoader(command); err != nil {
			return fmt.Errorf("cannot profile %s: %w", in.child[0], err)
		}
		return attach(s.Sampler, int(command))
	})
}

// attach makes the command the sampler's target. One that has already exited
// gives an empty profile.
func attach(s *sampler.Sampler, pid int) error {
	if err := supervise.CheckProc(); err != nil {
		return err
	}
	s.Until = pid
	if err := s.Add(pid); err != nil && !errors.Is(err, live.ErrGone) {
		return err
	}
	return s.Arm()
}

// sampleChild takes the profile, sees the command to its end, and returns our exit code.
func (in *invocation) sampleChild(ctx context.Context, s *sampling, child *supervise.Child, end func()) int {
	start := time.Now()
	code := exitOK
	if err := s.take(ctx, nil); err != nil {
		say(err.Error())
		code = exitFailed
	}
	if child.Hidden() {
		say(fmt.Sprintf("cannot follow %s: it has another user's rights, and /proc hides such processes", in.child[0]))
	}
	// A sampler has finished if the command has exited, or is no longer ours to trace.
	if in.duration > 0 && !s.Finished() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, start.Add(in.duration))
		defer cancel()
	}
	if awaitChild(ctx, child, end) {
		return max(code, child.Outcome().Code)
	}
	return code
}

// awaitChild waits for the command, and ends it if ctx ends first. It reports
// whether the command exited by itself.
func awaitChild(ctx context.Context, child *supervise.Child, end func()) bool {
	select {
	case <-child.Exited():
		return ctx.Err() == nil
	case <-ctx.Done():
		end()
		return false
	}
}

func endChild(interrupted context.Context, child *supervise.Child) {
	patience := time.Duration(0)
	if interrupted.Err() != nil {
		patience = interruptGrace
	}
	if !child.End(patience, termGrace) {
		say(fmt.Sprintf("process %d is still there after KILL: it is stuck in the kernel, or belongs to another user", child.PID))
	}
}
