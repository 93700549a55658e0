package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/sampler"
	"gostack/internal/source/live"
	"gostack/internal/supervise"
)

// How long a command that outlasts its profile gets to exit: after a signal
// that it may have had too, as with Ctrl-C, and then after our TERM.
const (
	interruptGrace = 500 * time.Millisecond
	termGrace      = 5 * time.Second
)

// profileChild starts a command and profiles it. Only --duration or a signal
// ends the command: it is left to finish if the profile fails.
func (in *invocation) profileChild(stop *interruption, s *sampler.Sampler, to *destination) (int, error) {
	stdout := os.Stdout
	if to.stream == os.Stdout && to.format != "text" {
		stdout = os.Stderr // Its output would spoil ours.
	}
	child, err := supervise.Start(in.child, stdout, os.Stderr)
	if err != nil {
		return startFailureCode(err), err
	}
	stop.listen()
	child.PassSignals()
	end := sync.OnceFunc(func() { endChild(stop.ctx, child) })
	// A signal must end the command even while our output is blocked.
	defer context.AfterFunc(stop.ctx, end)()
	var timeUp <-chan time.Time
	if in.duration > 0 {
		timeUp = time.After(in.duration)
	}

	code := exitOK
	if err := sampleChild(stop.ctx, child, in.child[0], s, to); err != nil {
		say(err.Error())
		code = exitFailed
	}
	if s.Finished() {
		timeUp = nil // The command has exited, or is no longer ours to trace.
	}
	select {
	case <-child.Exited():
		if stop.ctx.Err() == nil {
			code = max(code, child.Outcome().Code)
		}
	case <-timeUp:
		end()
	case <-stop.ctx.Done():
		end()
	}
	in.interrupted = child.Outcome().Signal == unix.SIGINT
	return code, nil
}

func sampleChild(ctx context.Context, child *supervise.Child, name string, s *sampler.Sampler, to *destination) error {
	s.Until = child.PID
	err := supervise.CheckProc()
	if err == nil {
		err = s.Add(child.PID)
	}
	if err != nil && !errors.Is(err, live.ErrGone) {
		return fmt.Errorf("cannot profile %s: %w", name, err)
	}
	err = sample(ctx, s, to)
	if child.Hidden() {
		say(fmt.Sprintf("cannot follow %s: it has another user's rights, and /proc hides such processes", name))
	}
	return err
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
