package kernel

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/waits"
)

// openFiles knows who has what open. The kernel keeps no such index, so it
// comes from reading the descriptors of every process.
type openFiles struct {
	pace
	byFile map[waits.File][]waits.Descriptor
	// hidden has the processes that we may not look into.
	hidden []int
	// cut is set if the search ran out of time or of descriptors.
	cut bool
}

// searchTime bounds the search on a host with millions of descriptors.
const searchTime = time.Second

func (k *Kernel) search(pids []int) *openFiles {
	// There are always some processes, so an empty list is one that could not be read.
	files := &openFiles{byFile: map[waits.File][]waits.Descriptor{}, cut: len(pids) == 0}
	start := time.Now()
	late := func() bool { return time.Since(start) > searchTime || k.ctx.Err() != nil }
	for _, pid := range pids {
		if files.cut || late() {
			files.cut = true
			break
		}
		files.add(pid, late)
	}
	files.rest(start)
	return files
}

func (o *openFiles) add(pid int, late func() bool) {
	dir, err := procfs.Root.Sub(procfs.Path(pid, "fd"))
	if err != nil {
		o.passOver(pid, err)
		return
	}
	defer dir.Close()
	fds, err := dir.Numbers(".")
	if err != nil {
		o.passOver(pid, err)
		return
	}
	readable := false
	for i, fd := range fds {
		if i%1024 == 1023 && late() {
			o.cut = true
			return
		}
		f := parseLink(dir.Link(strconv.Itoa(fd)))
		readable = readable || f.Kind != 0
		if f.Kind != 0 && f.Kind != waits.OtherFile {
			o.byFile[f] = append(o.byFile[f], waits.Descriptor{PID: pid, TID: pid, FD: fd})
		}
	}
	if readable {
		return
	}
	// A process whose main thread has exited shows no descriptors here.
	if stat, _ := procfs.Root.Stat(procfs.Path(pid, "stat")); len(fds) > 0 || stat.Dead() && stat.Threads > 1 {
		o.hidden = append(o.hidden, pid)
	}
}

// passOver records why a process's descriptors could not be listed.
func (o *openFiles) passOver(pid int, err error) {
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		o.cut = true
	case !procfs.Gone(err):
		o.hidden = append(o.hidden, pid)
	}
}

func (k *Kernel) openFiles() *openFiles {
	if k.files == nil {
		k.files = k.search(procfs.UserPIDs())
	}
	return k.files
}

// Openers implements waits.Kernel.
func (k *Kernel) Openers(asker int, f waits.File) []waits.Opener {
	if k.paced && k.files != nil && k.files.due() {
		k.Forget()
	}
	descriptors := k.openFiles().byFile[f]
	if k.paced {
		descriptors = k.stillOpen(asker, f, descriptors)
	}
	return openersOf(f, descriptors)
}

// OwnOpeners implements waits.Kernel.
func (k *Kernel) OwnOpeners(pid int, f waits.File) []waits.Opener {
	if k.own == nil || k.ownOf != pid {
		k.own = k.search([]int{pid})
		k.ownOf = pid
	}
	return openersOf(f, k.own.byFile[f])
}

// RelatedOpeners implements waits.Kernel.
func (k *Kernel) RelatedOpeners(pid int, f waits.File) []waits.Opener {
	if k.files != nil {
		return k.Openers(pid, f)
	}
	if k.near == nil || k.nearTo != pid {
		relatives, _ := k.Children(pid)
		relatives = append(relatives, pid)
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil && stat.Parent > 1 {
			relatives = append(relatives, stat.Parent)
		}
		slices.Sort(relatives)
		k.near = k.search(relatives)
		k.nearTo = pid
	}
	return openersOf(f, k.near.byFile[f])
}

func openersOf(f waits.File, descriptors []waits.Descriptor) []waits.Opener {
	openers := make([]waits.Opener, len(descriptors))
	for i, d := range descriptors {
		openers[i].Descriptor = d
		if f.Kind != waits.PipeFile {
			continue
		}
		// The permissions of the link say how the pipe was opened.
		var link unix.Stat_t
		if unix.Lstat(descriptorPath(d, "fd"), &link) == nil {
			openers[i].Reads = link.Mode&unix.S_IRUSR != 0
			openers[i].Writes = link.Mode&unix.S_IWUSR != 0
		}
	}
	return openers
}

// stillOpen brings what an old index has of a file up to date. It looks for
// new openers only in the asker and its children.
func (k *Kernel) stillOpen(asker int, f waits.File, indexed []waits.Descriptor) []waits.Descriptor {
	open := slices.DeleteFunc(slices.Clone(indexed), func(d waits.Descriptor) bool { return k.File(d) != f })
	if len(open) > 0 && len(open) == len(indexed) {
		return open
	}
	if k.near == nil || k.nearTo != asker || k.near.due() {
		children, _ := k.Children(asker)
		k.near = k.search(append(children, asker))
		k.near.next = time.Now().Add(nearLife)
		k.nearTo = asker
	}
	open = append(open, k.near.byFile[f]...)
	slices.SortFunc(open, func(a, b waits.Descriptor) int { return cmp.Or(a.PID-b.PID, a.FD-b.FD) })
	return slices.Compact(open)
}

// nearLife is about one tick, in which many threads may ask for new files.
const nearLife = 5 * time.Millisecond
