// Package profile works on the records of a profile: it numbers stacks, cuts
// windows, and adds profiles and dumps up. It reads no process and no file.
package profile

import (
	"encoding/binary"
	"slices"

	"gostack/stack"
)

// A Catalog gives each distinct module, location and stack one id. Code in a
// module is known by its offset, so processes with different layouts share ids.
type Catalog struct {
	// emit gets the record of each new entry.
	emit      func(*stack.Record)
	modules   map[moduleKey]int
	starts    []stack.Address
	locations map[string]int
	stacks    map[string]int
	// lastLocation and lastStack are the highest ids so far.
	lastLocation, lastStack int
	key                     []byte
}

type moduleKey struct{ path, buildID string }

// NewCatalog returns an empty catalog, which gives each new entry to emit.
func NewCatalog(emit func(*stack.Record)) *Catalog {
	return &Catalog{emit: emit, modules: map[moduleKey]int{}, locations: map[string]int{}, stacks: map[string]int{}}
}

// Trim forgets the stacks or the locations if there are very many, as a long
// profile of a busy program has. One that comes up again then gets a second id,
// and a reader adds the two up.
func (c *Catalog) Trim() {
	const mostStacks, mostLocations = 64 << 10, 128 << 10
	if len(c.locations) > mostLocations {
		c.locations = map[string]int{}
	}
	if len(c.stacks) > mostStacks {
		c.stacks = map[string]int{}
	}
}

// Stack returns the id of a stack whose frames point into some modules.
func (c *Catalog) Stack(frames []stack.Frame, modules []stack.Module, end stack.End) int {
	locations := make([]int, 0, len(frames))
	for len(frames) > 0 {
		n := 1
		for n < len(frames) && frames[n-1].Inlined && frames[n].PC == frames[0].PC {
			n++
		}
		module := 0
		if m := ModuleOf(&frames[0], modules); m != nil {
			module = c.module(*m)
		}
		locations = append(locations, c.location(module, frames[:n]))
		frames = frames[n:]
	}
	return c.path(locations, end)
}

// ModuleOf returns the module that a frame points into, or nil.
func ModuleOf(f *stack.Frame, modules []stack.Module) *stack.Module {
	for i := range modules {
		if m := &modules[i]; m.Start == f.PC-f.Offset && m.Path == f.Module {
			return m
		}
	}
	return nil
}

func (c *Catalog) module(m stack.Module) int {
	key := moduleKey{m.Path, m.BuildID}
	if c.modules[key] == 0 {
		c.starts = append(c.starts, m.Start)
		c.modules[key] = len(c.starts)
		c.emit(&stack.Record{Module: &stack.Object{ID: len(c.starts), Module: m}})
	}
	return c.modules[key]
}

func (c *Catalog) location(module int, frames []stack.Frame) int {
	pc := frames[0].PC
	if module != 0 {
		pc = c.starts[module-1] + frames[0].Offset
	}
	key := binary.AppendUvarint(binary.AppendUvarint(c.key[:0], uint64(module)), uint64(pc))
	for i := range frames {
		f := &frames[i]
		key = appendText(key, string(f.Language))
		key = binary.AppendVarint(appendText(appendText(key, f.Function), f.File), int64(f.Line))
		key = append(key, bit(f.Exact), bit(f.Guessed), bit(f.FoundBy == stack.ByGuess), bit(f.FoundBy == stack.ByKernel))
	}
	c.key = key
	id := c.locations[string(key)]
	if id == 0 {
		c.lastLocation++
		id = c.lastLocation
		frames = slices.Clone(frames)
		c.locations[string(key)] = id
		for i := range frames {
			frames[i].PC = pc
		}
		c.emit(&stack.Record{Location: &stack.Location{ID: id, Module: module, Frames: frames}})
	}
	return id
}

func (c *Catalog) path(locations []int, end stack.End) int {
	key := appendText(c.key[:0], string(end))
	for _, id := range locations {
		key = binary.AppendUvarint(key, uint64(id))
	}
	c.key = key
	id := c.stacks[string(key)]
	if id == 0 {
		c.lastStack++
		id = c.lastStack
		c.stacks[string(key)] = id
		c.emit(&stack.Record{Stack: &stack.Path{ID: id, Locations: locations, End: end}})
	}
	return id
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
