package kernel

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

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

// cgroups returns the groups that a controller may have a process in, innermost
// first, given the process's cgroup file.
func cgroups(membership, controller string, mounts []mount) []cgroup {
	var groups []cgroup
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		// A path that climbs is outside our cgroup namespace.
		if len(fields) < 3 || strings.Contains(fields[2], "/..") {
			continue
		}
		// Version 2 has one hierarchy, whose line names no controller.
		unified := fields[1] == ""
		if !unified && !slices.Contains(strings.Split(fields[1], ","), controller) {
			continue
		}
		i := slices.IndexFunc(mounts, func(m mount) bool {
			if !strings.HasPrefix(fields[2]+"/", strings.TrimSuffix(m.root, "/")+"/") {
				return false
			}
			return unified && m.system == "cgroup2" || !unified && m.system == "cgroup" && slices.Contains(m.options, controller)
		})
		if i < 0 {
			continue
		}
		m := mounts[i]
		for inside := path.Join("/", fields[2][len(m.root):]); ; inside = path.Dir(inside) {
			groups = append(groups, cgroup{path.Join(m.point, inside), path.Join(m.root, inside)})
			if inside == "/" {
				break
			}
		}
	}
	return groups
}

func frozen(process procfs.Dir) bool {
	return slices.ContainsFunc(cgroups(process.Text("cgroup"), "freezer", ownMounts()), cgroup.frozen)
}

// Limits says, as notes, whether a process's cgroups are holding it back.
func Limits(process procfs.Dir) []string { return limits(process.Text("cgroup"), ownMounts()) }

func limits(membership string, mounts []mount) []string {
	var notes []string
	for _, limit := range []struct {
		controller string
		check      func(cgroup) (note string, limiting bool)
	}{
		{"freezer", func(c cgroup) (string, bool) { return "is frozen", c.frozen() }},
		{"cpu", cgroup.throttled},
		{"memory", cgroup.shortOfMemory},
	} {
		for _, c := range cgroups(membership, limit.controller, mounts) {
			if note, limiting := limit.check(c); limiting {
				notes = append(notes, "its cgroup "+c.name+" "+note)
				break
			}
		}
	}
	return notes
}

func (c cgroup) frozen() bool {
	state := c.text("freezer.state")
	return state == "FROZEN" || state == "FREEZING" || c.text("cgroup.freeze") == "1"
}

func (c cgroup) throttled() (note string, limiting bool) {
	stat := c.fields("cpu.stat")
	periods := stat.Number("nr_periods")
	throttled := stat.Number("nr_throttled")
	if throttled == 0 || throttled*20 < periods {
		return "", false
	}
	return fmt.Sprintf("has been throttled by its CPU limit in %d of %d periods", throttled, periods), true
}

// memoryLimit returns the lowest of the group's limits, or 0 if it has none.
func (c cgroup) memoryLimit() uint64 {
	const unlimited = 1 << 60
	var lowest uint64
	for _, file := range []string{"memory.high", "memory.max", "memory.limit_in_bytes"} {
		limit := c.number(file)
		if limit != 0 && limit < unlimited && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}

// memoryUsed leaves out page cache, which fills any limit and is given up without harm.
func (c cgroup) memoryUsed() uint64 {
	stat := c.fields("memory.stat")
	cache := max(stat.Number("inactive_file")+stat.Number("active_file"), stat.Number("total_inactive_file")+stat.Number("total_active_file"))
	used := c.number("memory.current", "memory.usage_in_bytes")
	return used - min(used, cache)
}

func (c cgroup) shortOfMemory() (note string, limiting bool) {
	const mebibyte = 1 << 20
	limit := c.memoryLimit()
	if limit == 0 {
		return "", false
	}
	used := c.memoryUsed()
	_, pressure, _ := strings.Cut(c.fields("memory.pressure").Get("some"), "avg10=")
	pressure, _, _ = strings.Cut(pressure, " ")
	if stalled, _ := strconv.ParseFloat(pressure, 64); used < limit/10*9 && stalled < 10 {
		return "", false
	}
	return fmt.Sprintf("is short of memory: it uses %d of its %d MiB, not counting page cache", used/mebibyte, limit/mebibyte), true
}
