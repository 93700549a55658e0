package supervise

import (
	"os"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"
)

// cancelling has the signals with which a runner cancels a job.
var cancelling = []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGINT}

// passing lists the signals that mean something to the command, and do not end us.
func passing() []unix.Signal {
	signals := []unix.Signal{unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH, unix.SIGPWR}
	// Of the real-time signals, the C libraries keep those below, and package ptrace the next.
	for s := unix.Signal(35); s <= 62; s++ {
		signals = append(signals, s)
	}
	return signals
}

func notify(to chan<- os.Signal, signals []unix.Signal) {
	for _, s := range signals {
		signal.Notify(to, s)
	}
}

// FromTerminal reports whether a signal is one that a terminal sends, and ours
// would send it to us. The command, which shares our process group, has then had it too.
func FromTerminal(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT && s != unix.SIGWINCH {
		return false
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// DieOf ends our process by a signal. A shell leaves its loop or script at Ctrl-C
// only if its child died of SIGINT, and not if it exited with 130. The first
// process of a PID namespace cannot die that way, and exits with that code.
func DieOf(s unix.Signal) {
	runtime.LockOSThread()
	sigaction(s, &action{}, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
	os.Exit(killedBy(s).Code)
}
