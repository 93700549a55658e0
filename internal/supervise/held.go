package supervise

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"gostack/ptrace"
)

// StartHeld is Start, but holds the command before its first instruction while
// it calls prepare. If that fails, the command is killed, and the error is
// prepare's. Any other is a *StartError.
func StartHeld(argv []string, stdout, stderr *os.File, prepare func(ptrace.Launched) error) (*Child, error) {
	if path, err := Find(argv[0]); err == nil && grantsRights(path) {
		return nil, &StartError{argv[0], errors.New("it would lose its set-uid rights if it were held; start it yourself, and give its id")}
	}
	// The thread that forks is the command's tracer.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child, err := start(argv, stdout, stderr, true)
	if err != nil {
		return nil, err
	}
	command := ptrace.Launched(child.PID)
	if err = command.AwaitExec(); err == nil {
		err = prepare(command)
	}
	if err != nil && !errors.Is(err, ptrace.ErrEnded) {
		child.Signal(unix.SIGKILL)
		child.exitsWithin(killTime)
		return nil, err
	}
	command.Release()
	return child, nil
}

// grantsRights reports whether running a file may give a process rights that we lack.
func grantsRights(path string) bool {
	info, err := os.Stat(path)
	if err != nil || os.Geteuid() == 0 {
		return false
	}
	_, err = unix.Getxattr(path, "security.capability", nil)
	return err == nil || info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0
}
