package supervise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// A StartError says why a command could not start.
type StartError struct {
	Command string
	Err     error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %s: %v", e.Command, e.Err) }

// Missing tells a command that does not exist from one that cannot be executed.
func (e *StartError) Missing() bool {
	return errors.Is(e.Err, errNotFound) || errors.Is(e.Err, fs.ErrNotExist)
}

var errNotFound = errors.New("command not found; check its name and PATH")

// Start starts a command as our caller would have: with its signals, limits,
// environment and descriptors, but for the two given. Call it before anything
// changes what a child inherits, such as our affinity. Its error is a *StartError.
//
// The caller should have asked for the signals that end it, so that none leaves
// the command alone. It must ask again for those that are Ignored.
func Start(argv []string, stdout, stderr *os.File) (*Child, error) {
	return start(argv, stdout, stderr, false)
}

func start(argv []string, stdout, stderr *os.File, traced bool) (*Child, error) {
	path, err := Find(argv[0])
	if err != nil {
		return nil, &StartError{argv[0], err}
	}
	// Descriptors above 2 that we inherited, such as make's job server, stay open
	// by themselves. ForkExec undoes the runtime's raising of RLIMIT_NOFILE.
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, stdout.Fd(), stderr.Fd()}}
	attributes.Sys = &syscall.SysProcAttr{Ptrace: traced}
	var pid int
	withSignalsOfCaller(func() {
		pid, err = syscall.ForkExec(path, argv, attributes)
		if errors.Is(err, unix.ENOEXEC) && isText(path) {
			// A script without a #! line is the shell's, as execvp has it.
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, argv[1:]...), attributes)
		}
	})
	if err != nil {
		return nil, &StartError{argv[0], err}
	}
	return &Child{PID: pid, exited: make(chan struct{})}, nil
}

// Find returns the file that a command's name stands for. It follows execvp,
// where exec.LookPath has no default PATH, refuses relative directories in it,
// and takes a file that may not be executed for a missing one.
func Find(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, executable(name)
	}
	search, set := os.LookupEnv("PATH")
	if !set {
		search = "/bin:/usr/bin"
	}
	failure := errNotFound
	for dir := range strings.SplitSeq(search, ":") {
		if dir == "" {
			dir = "."
		}
		path := dir + "/" + name
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			continue
		}
		if failure = executable(path); failure == nil {
			return path, nil
		}
	}
	return "", failure
}

func executable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return unix.EISDIR
	}
	return unix.Access(path, unix.X_OK)
}

func isText(path string) bool {
	start, err := procfs.Root.ReadLine(path, make([]byte, 128))
	return err == nil && !slices.Contains(start, 0)
}
