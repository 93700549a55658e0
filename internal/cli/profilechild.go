package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"gostack/internal/sampler"
	"gostack/internal/source/live"
)

// How long a command that outlasts its profile gets to exit: after a signal
// that it may have had too, as with Ctrl-C, and then after our TERM.
const (
	interruptGrace = 500 * time.Millisecond
	termGrace      = 5 * time.Second
)

// profileChild starts a command and profiles it.
func profileChild(ctx context.Context, argv []string, s *sampler.Sampler, to *destination) (int, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if to.stream == os.Stdout && to.format != "text" {
		cmd.Stdout = os.Stderr // its output would spoil ours
	}
	if err := cmd.Start(); err != nil {
		code := exitNotExecutable
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = exitNotFound
		}
		return code, fmt.Errorf("cannot start %s: %w", argv[0], errors.Unwrap(err))
	}
	// Nothing may wait for the command meanwhile: that would swallow its ptrace stops.
	s.Until = cmd.Process.Pid
	if err := s.Add(s.Until); err != nil && !errors.Is(err, live.ErrGone) {
		say(fmt.Sprintf("cannot profile %s: %v", argv[0], err))
		awaitChild(ctx, cmd)
		return exitFailed, nil
	}
	err := sample(ctx, s, to)
	if s.Finished() && ctx.Err() == nil {
		return max(awaitChild(ctx, cmd), failureCode(err)), err
	}
	patience := time.Duration(0)
	if ctx.Err() != nil {
		patience = interruptGrace
	}
	over, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	awaitChild(over, cmd)
	return failureCode(err), err
}

func failureCode(err error) int {
	if err != nil {
		return exitFailed
	}
	return exitOK
}

// awaitChild returns a command's exit code. Once ctx ends, it ends the command.
func awaitChild(ctx context.Context, cmd *exec.Cmd) int {
	defer context.AfterFunc(ctx, func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		time.Sleep(termGrace)
		_ = cmd.Process.Kill()
	})()
	_ = cmd.Wait() // its state says what happened
	if cmd.ProcessState == nil {
		return exitFailed
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}
