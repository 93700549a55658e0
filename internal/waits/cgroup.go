package waits

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gostack/internal/procfs"
)

// A cgroup is a directory of either version's hierarchy.
type cgroup struct{ dir, name string }

func (c cgroup) text(file string) string          { return procfs.Root.Text(c.dir + "/" + file) }
func (c cgroup) fields(file string) procfs.Fields { return procfs.Fields(c.text(file)) }

// number returns the number in the first file that has one. "max" is none.
func (c cgroup) number(files ...string) uint64 {
	for _, file := range files {
		if n, err := strconv.ParseUint(c.text(file), 10, 64); err == nil {
			return n
		}
	}
	return 0
}

type cgroupMount struct {
	root, point string
	// options names the controllers of a version 1 hierarchy, and is nil for version 2.
	options []string
}

var cgroupMounts = sync.OnceValue(func() (mounts []cgroupMount) {
	for line := range strings.Lines(procfs.Root.Text("/proc/self/mountinfo")) {
		mount, system, _ := strings.Cut(line, " - ")
		if f, s := strings.Fields(mount), strings.Fields(system); len(f) > 4 && len(s) > 2 && strings.HasPrefix(s[0], "cgroup") {
			m := cgroupMount{root: f[3], point: f[4]}
			if s[0] == "cgroup" {
				m.options = strings.Split(s[2], ",")
			}
			mounts = append(mounts, m)
		}
	}
	return mounts
})

// cgroups iterates over the groups that a controller may have a process in,
// innermost first.
func cgroups(process procfs.Dir, controller string) iter.Seq[cgroup] {
	return func(yield func(cgroup) bool) {
		for line := range strings.Lines(process.Text("cgroup")) {
			f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
			if len(f) < 3 || f[1] != "" && !slices.Contains(strings.Split(f[1], ","), controller) || strings.Contains(f[2], "/..") {
				continue
			}
			for _, m := range cgroupMounts() {
				inside, below := strings.CutPrefix(f[2], m.root)
				if !below || (f[1] == "") != (m.options == nil) || f[1] != "" && !slices.Contains(m.options, controller) {
					continue
				}
				for inside = path.Join("/", inside); ; inside = path.Dir(inside) {
					if !yield(cgroup{path.Join(m.point, inside), path.Join(m.root, inside)}) {
						return
					}
					if inside == "/" {
						break
					}
				}
				break
			}
		}
	}
}

func frozen(process procfs.Dir) bool { return first(process, "freezer", frozenNote) != "" }

func first(process procfs.Dir, controller string, note func(cgroup) string) string {
	for c := range cgroups(process, controller) {
		if text := note(c); text != "" {
			return "its cgroup " + c.name + " " + text
		}
	}
	return ""
}

// Limits says whether a process's cgroups are holding it back.
func Limits(process procfs.Dir) []string {
	return slices.DeleteFunc([]string{
		first(process, "freezer", frozenNote), first(process, "cpu", throttledNote), first(process, "memory", memoryNote),
	}, func(note string) bool { return note == "" })
}

func frozenNote(c cgroup) string {
	if state := c.text("freezer.state"); state == "FROZEN" || state == "FREEZING" || c.text("cgroup.freeze") == "1" {
		return "is frozen"
	}
	return ""
}

func throttledNote(c cgroup) string {
	stat := c.fields("cpu.stat")
	periods, throttled := stat.Number("nr_periods"), stat.Number("nr_throttled")
	if throttled == 0 || throttled*20 < periods {
		return ""
	}
	return fmt.Sprintf("has been throttled by its CPU limit in %d of %d periods", throttled, periods)
}

func memoryNote(c cgroup) string {
	const unlimited, mebibyte = 1 << 60, 1 << 20
	limit := c.number("memory.high", "memory.max", "memory.limit_in_bytes")
	if limit == 0 || limit >= unlimited {
		return ""
	}
	// Page cache fills any limit, and is given up without harm.
	stat := c.fields("memory.stat")
	cache := max(stat.Number("inactive_file")+stat.Number("active_file"), stat.Number("total_inactive_file")+stat.Number("total_active_file"))
	used := c.number("memory.current", "memory.usage_in_bytes")
	used -= min(used, cache)
	_, pressure, _ := strings.Cut(c.fields("memory.pressure").Get("some"), "avg10=")
	pressure, _, _ = strings.Cut(pressure, " ")
	if stalled, _ := strconv.ParseFloat(pressure, 64); used < limit/10*9 && stalled < 10 {
		return ""
	}
	return fmt.Sprintf("is short of memory: it uses %d of its %d MiB, not counting page cache", used/mebibyte, limit/mebibyte)
}
