package supervise

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// dumping has the signals that leave a core, if the limits allow one.
var dumping = []unix.Signal{
	unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS,
	unix.SIGFPE, unix.SIGSEGV, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGSYS,
}

func whyNoCore() string {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_CORE, &limit) == nil && limit.Cur == 0 {
		return `it left no core; for one, run "ulimit -c unlimited" first`
	}
	return "it left no core"
}

// A corePattern is the kernel's rule for where cores go.
type corePattern struct {
	text string
	// usesPID adds the process's id to a name that lacks it.
	usesPID bool
}

func hostCorePattern() corePattern {
	return corePattern{
		text:    procfs.Root.Text("/proc/sys/kernel/core_pattern"),
		usesPID: procfs.Root.Text("/proc/sys/kernel/core_uses_pid") == "1",
	}
}

// whereabouts says where the core went of a process that started at some time.
func (p corePattern) whereabouts(pid int, started time.Time) string {
	handler, _, _ := strings.Cut(strings.TrimLeft(p.text, "|@ "), " ")
	switch {
	case p.text == "":
		return "it left a core"
	case p.text[0] != '|' && p.text[0] != '@':
		return p.fileWhereabouts(pid, started)
	case strings.Contains(handler, "systemd"):
		return fmt.Sprintf(`its core went to systemd-coredump; try "coredumpctl dump %d | gostack core -"`, pid)
	}
	return "its core went to " + handler
}

func (p corePattern) fileWhereabouts(pid int, started time.Time) string {
	// The times of files come from a clock that lags by up to a tick.
	const tick = 20 * time.Millisecond
	var fresh []string
	paths, _ := filepath.Glob(p.glob(pid)) // The pattern is always well formed.
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.ModTime().After(started.Add(-tick)) {
			fresh = append(fresh, path)
		}
	}
	switch {
	case len(fresh) == 1:
		path, _ := filepath.Abs(fresh[0]) // It fails only without a working directory, and the file was found.
		return fmt.Sprintf(`it left a core; try "gostack core %s"`, path)
	case filepath.IsAbs(p.text):
		return fmt.Sprintf("it left a core, named as %q", p.text)
	}
	return fmt.Sprintf("it left a core in its working directory, named as %q", p.text)
}

// glob matches the names that the pattern may give to the core of a process.
func (p corePattern) glob(pid int) string {
	var glob strings.Builder
	hasPID := false
	for i := 0; i < len(p.text); i++ {
		c := p.text[i]
		if c != '%' {
			if strings.IndexByte(`*?[\`, c) >= 0 {
				glob.WriteByte('\\')
			}
			glob.WriteByte(c)
			continue
		}
		i++
		switch {
		case i == len(p.text):
		case p.text[i] == '%':
			glob.WriteByte('%')
		case p.text[i] == 'p':
			glob.WriteString(strconv.Itoa(pid))
			hasPID = true
		default:
			glob.WriteByte('*')
		}
	}
	if p.usesPID && !hasPID {
		glob.WriteString("." + strconv.Itoa(pid))
	}
	return glob.String()
}
