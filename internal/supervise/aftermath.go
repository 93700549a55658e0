package supervise

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// reportDeath says which signal killed the command. Like a shell, it is silent
// about Ctrl-C and about a reader that has left.
func (j *job) reportDeath(name string, outcome Outcome) {
	if outcome.Signal == 0 || outcome.Signal == unix.SIGINT || outcome.Signal == unix.SIGPIPE {
		return
	}
	signal := "signal " + strconv.Itoa(int(outcome.Signal))
	if known := unix.SignalName(outcome.Signal); known != "" {
		signal = fmt.Sprintf("%s (%v)", known, outcome.Signal)
	}
	message := fmt.Sprintf("%s (process %d) died of %s", name, j.tree.PID, signal)
	switch {
	case outcome.dumped:
		message += "; " + hostCorePattern().whereabouts(j.tree.PID, j.started)
	case slices.Contains(dumping, outcome.Signal):
		message += "; " + whyNoCore()
	}
	j.warn(message)
}

// reportHolders names the processes that keep our reader waiting, now that the
// command has exited. With a relay, they do not have our output.
func (j *job) reportHolders() {
	if j.relay != nil || !hasChildren() || CheckProc() != nil {
		return
	}
	holders := j.settledHolders(awaitedOutputs())
	if len(holders) == 0 {
		return
	}
	const mostNamed = 4
	var names []string
	for _, h := range holders[:min(len(holders), mostNamed)] {
		names = append(names, fmt.Sprintf("process %d %q", h.pid, h.stat.Name))
	}
	if len(holders) > mostNamed {
		names = append(names, fmt.Sprintf("%d more", len(holders)-mostNamed))
	}
	j.warn("the command has exited, but its output is still held open by " + strings.Join(names, ", ") +
		", so a reader goes on waiting; end what it started, or redirect that")
}

func hasChildren() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

// awaitedOutputs returns the links, as /proc has them, of those of our outputs
// whose reader waits for the last writer.
func awaitedOutputs() (links []string) {
	for _, file := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := file.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
			links = append(links, procfs.Root.Link("/proc/self/fd/"+strconv.Itoa(int(file.Fd()))))
		}
	}
	return links
}

// A holder is a process that has our output open.
type holder struct {
	pid  int
	stat procfs.Stat
}

// settledHolders gives a daemon that has only just been started the time to
// redirect its output: it waits while any holder is busy.
func (j *job) settledHolders(links []string) []holder {
	const pause, patience = 50 * time.Millisecond, time.Second
	if len(links) == 0 {
		return nil
	}
	deadline := time.Now().Add(patience)
	quietLooks := 0
	for {
		holders := j.holders(links)
		quietLooks++
		if slices.ContainsFunc(holders, func(h holder) bool { return h.stat.State != 'S' }) {
			quietLooks = 0
		}
		if len(holders) == 0 || quietLooks == 2 || time.Now().After(deadline) {
			return holders
		}
		time.Sleep(pause)
	}
}

func (j *job) holders(links []string) (holders []holder) {
	for _, pid := range j.tree.pids() {
		fds, _ := procfs.Root.Numbers(procfs.Path(pid, "fd")) // It has exited, or is not ours to read.
		isOutput := func(fd int) bool {
			return slices.Contains(links, procfs.Root.Link(procfs.Path(pid, "fd/"+strconv.Itoa(fd))))
		}
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil && slices.ContainsFunc(fds, isOutput) {
			holders = append(holders, holder{pid: pid, stat: stat})
		}
	}
	return holders
}
