package event

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
)

// tracepointID returns the number of a tracepoint, which only tracefs has.
func tracepointID(name string) (uint64, error) {
	tracefs, err := openTracefs()
	if err != nil {
		return 0, err
	}
	defer tracefs.Close()
	group, point, _ := strings.Cut(name, ":")
	id, err := strconv.ParseUint(tracefs.Text("events/"+group+"/"+point+"/id"), 10, 64)
	if err == nil {
		return id, nil
	}
	var near nearNames
	for other := range strings.FieldsSeq(tracefs.Text("available_events")) {
		near.offer(name, other)
	}
	return 0, fmt.Errorf("this kernel has no tracepoint %s%s", name, near.or(`"perf list tracepoint" shows those that it has`))
}

// openTracefs opens tracefs where it is mounted. Failing that it makes a mount
// that is attached nowhere, which nobody else sees and which ends with its descriptor.
func openTracefs() (procfs.Dir, error) {
	advice := `tracefs is not mounted; run as root, or have root run "mount -t tracefs nodev /sys/kernel/tracing"`
	for _, path := range []string{"/sys/kernel/tracing", "/sys/kernel/debug/tracing"} {
		_, err := procfs.Root.Read(path + "/events/sched/sched_switch/id")
		if err == nil {
			return procfs.Root.Sub(path)
		}
		if errors.Is(err, fs.ErrPermission) {
			advice = path + " is closed to this user; run as root, or have root mount it with gid= and mode="
			break
		}
	}
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, errors.New(advice)
	}
	defer unix.Close(context)
	if unix.FsconfigCreate(context) != nil {
		return -1, errors.New(advice)
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return -1, errors.New(advice)
	}
	return procfs.Dir(mount), nil
}

// callFilter returns the condition for a system call. On a 32-bit architecture
// one name may have several numbers.
func callFilter(name string, a *arch.Arch) (string, error) {
	const pastLastNumber = 1024
	var conditions []string
	var near nearNames
	for number := range int64(pastLastNumber) {
		other := a.SyscallName(number)
		if other == name {
			conditions = append(conditions, fmt.Sprintf("id == %d", number))
		} else if !strings.HasPrefix(other, "syscall_") {
			near.offer(name, other)
		}
	}
	if len(conditions) == 0 {
		return "", fmt.Errorf("%s has no system call %s%s", a.Name, name, near.or(`"man 2 syscalls" lists them`))
	}
	return strings.Join(conditions, " || "), nil
}
