package kernel

import (
	"strconv"
	"strings"
	"sync"

	"gostack/internal/procfs"
)

// A mount is a line of a mountinfo file.
type mount struct {
	id                  int
	device, root, point string
	system              string
	// options are the file system's own.
	options []string
}

var ownMounts = sync.OnceValue(func() []mount { return parseMounts(procfs.Root.Text("/proc/self/mountinfo")) })

func parseMounts(text string) []mount {
	var mounts []mount
	for line := range strings.Lines(text) {
		left, right, _ := strings.Cut(line, " - ")
		place, system := strings.Fields(left), strings.Fields(right)
		if len(place) < 5 || len(system) < 2 {
			continue
		}
		m := mount{device: place[2], root: place[3], point: place[4], system: system[0]}
		m.id, _ = strconv.Atoi(place[0])
		m.options = strings.Split(system[len(system)-1], ",")
		mounts = append(mounts, m)
	}
	return mounts
}
