package core

import (
	"bytes"
	"slices"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/source"
)

const (
	// maxArgs bounds the command line, in bytes, as it is bounded for a live process.
	maxArgs = 128 << 10
	// maxStartup is the most that the kernel puts on a new program's stack.
	maxStartup = 6 << 20
)

// commandLine returns the program's arguments. The notes have only their first
// 79 bytes, with no bounds between them, so the first stack is tried first.
func (c *Core) commandLine() []string {
	noted := strings.TrimSpace(c.args)
	args := c.argsOnStack()
	if len(args) > 0 && strings.HasPrefix(strings.Join(args, " "), noted) {
		return args
	}
	if noted == "" {
		return nil
	}
	args = strings.Fields(noted)
	if len(c.args) >= argsSize-1 {
		args = append(args, "...")
	}
	return args
}

// argsOnStack reads the strings that argv points to, in their original order,
// since getopt reorders the pointers. It never reads on into the environment.
func (c *Core) argsOnStack() []string {
	top := c.auxv.Get(source.AuxExecutableName)
	stack := holder(c.loads, top)
	if stack == nil {
		return nil
	}
	start := top - min(top-stack.addr, maxStartup)
	start -= start % uint64(c.arch.Word)
	data := c.memory(start, int(top-start))
	elsewhere := func(pointer uint64) bool { return pointer < start || pointer >= top }
	pointers := slices.DeleteFunc(c.argv(data), elsewhere)
	if len(pointers) == 0 {
		return nil
	}
	first := slices.Min(pointers) - start
	last := slices.Max(pointers) - start
	size := last - first + uint64(len(decode.String(data, last)))
	// A program that sets its title pads the rest with zeros.
	text := strings.TrimRight(string(decode.Clip(data, first, min(size, maxArgs))), "\x00")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\x00")
}

// argv finds the argument pointers in the top of the first stack. Before the
// auxiliary vector are argc, those pointers, a zero, and the environment's pointers.
func (c *Core) argv(data []byte) []uint64 {
	word := uint64(c.arch.Word)
	// Some entries are enough to know the vector by, and gcore may add to its end.
	const entriesCompared = 8
	vector := bytes.LastIndex(data, decode.Clip(c.auxv, 0, entriesCompared*2*word))
	at := func(offset uint64) uint64 { return decode.Uint(data, offset, c.arch.Word) }
	for offset := uint64(max(vector, 0)); offset >= word; {
		offset -= word
		// No pointer is small enough to be a count of the words that follow.
		count := at(offset)
		if count == 0 || count > (uint64(vector)-offset)/word {
			continue
		}
		pointers := make([]uint64, count)
		for i := range count {
			pointers[i] = at(offset + (i+1)*word)
		}
		return pointers
	}
	return nil
}
