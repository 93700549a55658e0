package live

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

var errNoThread = fmt.Errorf("no live thread: %w", unix.ESRCH)

// A goneError is ErrGone in more exact words.
type goneError string

func (e goneError) Error() string        { return string(e) }
func (e goneError) Is(target error) bool { return target == ErrGone }

func missing(err error) error {
	if _, selfErr := os.Stat("/proc/self/stat"); selfErr != nil {
		return errors.New("/proc is not mounted, or belongs to another PID namespace; mount it")
	}
	if procfs.Gone(err) || errors.Is(err, fs.ErrNotExist) {
		return goneError("no such process; check the id with ps")
	}
	return err
}

func zombie(stat procfs.Stat) error {
	return goneError(fmt.Sprintf("it has exited and is a zombie; dump its parent, %d, which has not waited for it", stat.Parent))
}

// refusal explains an error from /proc.
func (p *Process) refusal(err error) error {
	if procfs.Gone(err) {
		return p.ending()
	}
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	var owner unix.Stat_t
	_ = unix.Fstatat(int(p.Dir), "mem", &owner, 0)
	return errors.New(explainDenial(denial{
		self:       procfs.Fields(procfs.Root.Text("/proc/self/status")),
		target:     p.Dir.Status(),
		yama:       procfs.Root.Text("/proc/sys/kernel/yama/ptrace_scope"),
		filesOwner: owner.Uid,
	}))
}

// A denial is what the kernel's access check looks at.
type denial struct {
	self, target procfs.Fields
	yama         string
	// filesOwner is root for a process that is not dumpable.
	filesOwner uint32
}

func explainDenial(d denial) string {
	uid := d.self.Number("Uid")
	other := ""
	for _, id := range strings.Fields(d.target.Get("Uid")) {
		if id != strconv.FormatUint(uid, 10) {
			other = id
		}
	}
	switch {
	case d.yama == "3":
		return "Yama forbids all tracing until the next boot (ptrace_scope=3); take a core file and use \"gostack core\""
	case d.self.Capable(unix.CAP_SYS_PTRACE):
		return "permission denied despite CAP_SYS_PTRACE; look for an SELinux or AppArmor denial, or run gostack outside this user namespace"
	case uid == 0:
		return "we are root without CAP_SYS_PTRACE, as in a container; add it (docker: --cap-add SYS_PTRACE; Kubernetes: capabilities.add)"
	case other != "":
		return "it belongs to another user (uid " + other + "); use sudo"
	case d.yama == "2":
		return "Yama allows tracing only with CAP_SYS_PTRACE (ptrace_scope=2); use sudo"
	case uint64(d.filesOwner) != uid:
		return "it is not dumpable (set-id, or it called prctl); use sudo"
	case d.yama == "1":
		return "Yama allows tracing only descendants (ptrace_scope=1); use sudo, or start it with \"gostack run\""
	}
	return "permission denied: it has another group or more capabilities, or a security module forbids tracing; use sudo"
}
