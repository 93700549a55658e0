// Package core is a core file as a source: one from the kernel or from gdb's
// gcore, of any of our architectures, plain or compressed. It reads the headers
// and the notes at once, and memory only where a walk asks for it. It unwinds
// nothing and names nothing.
package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
	"gostack/stack"
)

// A Core is the image of a process at one moment.
type Core struct {
	// Time is when the file was written, and Host where, if those are known.
	Time time.Time
	Host string

	layout
	notes
	file     io.ReaderAt
	size     uint64
	mappings source.Mappings
	innerIDs map[int]int
	root     *rootfs.Root
	// given is the path of the executable that the user named, once it fits.
	given string
	// recovered is set if the list of files comes from the process's memory.
	recovered bool
	// flaws say what is missing from the file.
	flaws []string
}

// parse reads the headers and notes of a plain core.
func parse(file io.ReaderAt, size uint64) (*Core, error) {
	c := &Core{file: file, size: size, root: rootfs.Host()}
	var err error
	c.layout, err = readLayout(file)
	if err != nil {
		return nil, err
	}
	if err := c.readNotes(); err != nil {
		return nil, err
	}
	cut := fmt.Sprintf("cut short, at %d of %d bytes", size, c.end)
	switch {
	case len(c.threads) > 0:
	case size < c.end:
		return nil, errors.New("it is " + cut + ", and holds no thread's registers")
	default:
		return nil, errors.New("it has no note with the registers of a Linux thread")
	}
	if size < c.end {
		c.flaws = append(c.flaws, "the core is "+cut+"; "+c.loss())
	}
	if len(c.files) == 0 {
		c.files = c.recoverFiles()
		c.recovered = true
	}
	c.useFiles(c.files)
	c.innerIDs = c.findInnerIDs()
	return c, nil
}

func (c *Core) loss() string {
	if slices.ContainsFunc(c.noteSegments, func(s segment) bool { return s.offset+s.fileSize > c.size }) {
		return "threads may be missing, and stacks may end early"
	}
	return "stacks may end early"
}

// Close releases the file. Reads then fail.
func (c *Core) Close() {
	if file, ok := c.file.(*os.File); ok {
		_ = file.Close()
	}
}

// Process returns what the core says of the process as a whole.
func (c *Core) Process() stack.Process {
	return stack.Process{PID: c.pid, Name: c.name, Args: c.commandLine(), Signal: c.signal(), Notes: slices.Concat(c.flaws, c.fileNotes())}
}

// Arch implements source.Memory.
func (c *Core) Arch() *arch.Arch { return c.arch }

// Entry implements source.Memory.
func (c *Core) Entry() uint64 { return c.auxv.Get(source.AuxEntry) }

// Mappings implements source.Memory.
func (c *Core) Mappings() (source.Mappings, error) { return c.mappings, nil }

// Root implements source.Memory. A core's paths are taken to be this machine's.
func (c *Core) Root() *rootfs.Root { return c.root }

// TIDs implements source.Threads.
func (c *Core) TIDs() ([]int, error) {
	tids := make([]int, len(c.threads))
	for i, t := range c.threads {
		tids[i] = t.tid
	}
	return tids, nil
}

// Capture implements source.Threads.
func (c *Core) Capture(ctx context.Context, plan *source.Plan) error {
	tids := plan.TIDs
	if tids == nil {
		tids, _ = c.TIDs()
	}
	if plan.Listed != nil {
		plan.Listed(tids)
	}
	memory := source.NewCopy(c.arch.Word)
	for _, tid := range tids {
		i, known := c.byTID[tid]
		if ctx.Err() == nil && known && (plan.Select == nil || plan.Select(tid, c.threadName(tid))) {
			c.visit(plan, &c.threads[i], memory)
		}
	}
	if plan.Stop == source.StopAll && plan.Instant != nil {
		plan.Instant(c.standstill())
	}
	return nil
}

// threadName returns the one name that a core records, for the main thread.
func (c *Core) threadName(tid int) string {
	if tid == c.pid {
		return c.name
	}
	return ""
}

func (c *Core) visit(plan *source.Plan, saved *thread, memory *source.Copy) {
	t := &source.Thread{
		TID: saved.tid, Name: c.threadName(saved.tid), Capture: stack.Stopped,
		Regs: c.arch.Decode(c.arch.Status, saved.registers), Stack: memory,
	}
	c.describeCall(t, saved, plan.Text)
	// The copy stays open, so a larger one would show no more. A second visit
	// is of use only to follow a Go runtime that the first one found.
	for again := true; again && t.Attempt < 2; t.Attempt++ {
		memory.Reset()
		memory.Open(c.ReadAt, c.mappings)
		memory.Take(t.Regs.Value(c.arch.SP), c.arch.RedZone)
		if plan.Follow != nil {
			plan.Follow(t)
		}
		again = plan.Visit(t)
	}
}
