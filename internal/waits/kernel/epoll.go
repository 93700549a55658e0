package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/waits"
)

// mostDescriptors is the most that a process may have for its epoll sets to be
// read. The kernel writes a whole set out under a lock that the event loop needs.
const mostDescriptors = 4096

// Watched implements waits.Kernel.
func (k *Kernel) Watched(d waits.Descriptor) (set []waits.Polled, crowded int) {
	if n := descriptorCount(d); n > mostDescriptors {
		return nil, n
	}
	return parseEpoll(procfs.Root.Text(descriptorPath(d, "fdinfo"))), 0
}

// descriptorCount returns how many descriptors a thread has. Before Linux 6.2 it
// returns how many it has room for.
func descriptorCount(d waits.Descriptor) int {
	var dir unix.Stat_t
	if unix.Stat(threadPath(d.PID, d.TID, "fd"), &dir) == nil && dir.Size > 0 {
		return int(dir.Size)
	}
	return int(procfs.Fields(procfs.Root.Text(threadPath(d.PID, d.TID, "status"))).Number("FDSize"))
}

// parseEpoll parses the members of a set, in order of descriptor. Each is a line
// such as "tfd: 5 events: 19 data: 5 pos:0 ino:61af sdev:7".
func parseEpoll(text string) []waits.Polled {
	const modes = unix.EPOLLET | unix.EPOLLONESHOT | unix.EPOLLWAKEUP | unix.EPOLLEXCLUSIVE
	var set []waits.Polled
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		if len(f) < 4 || f[0] != "tfd:" {
			continue
		}
		fd, err := strconv.Atoi(f[1])
		events, _ := strconv.ParseUint(f[3], 16, 32)
		// A one-shot member that has fired has no events left.
		if err != nil || events&^modes == 0 {
			continue
		}
		member := waits.Polled{FD: fd}
		if len(f) > 7 {
			member.Inode, _ = strconv.ParseUint(strings.TrimPrefix(f[7], "ino:"), 16, 64)
		}
		set = append(set, member)
	}
	slices.SortFunc(set, func(a, b waits.Polled) int { return cmp.Compare(a.FD, b.FD) })
	return set
}

// parseTime parses a time of a timerfd, such as "(1, 500000000)". It returns 0 for anything else.
func parseTime(text string) time.Duration {
	var seconds, nanoseconds time.Duration
	_, _ = fmt.Sscanf(text, "(%d, %d)", &seconds, &nanoseconds)
	return seconds*time.Second + nanoseconds
}
