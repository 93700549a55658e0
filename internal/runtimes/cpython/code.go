package cpython

import (
	"strings"
	"sync"
)

// A code is what is kept of a code object. It never changes.
type code struct {
	name, file string
	lines      []byte
	firstLine  int
	// firstTraceable is the offset before which a frame is still being set up, and Python does not show it.
	firstTraceable int
}

// A codeKey tells a code object from another that has been given its address since.
type codeKey struct {
	object, name, file, lines uint64
	firstLine, units          int
}

// maxCodes bounds the code objects that are remembered.
const maxCodes = 1 << 16

// codes remembers code objects, so that a frame costs one read. It is safe for concurrent use.
type codes struct {
	mu    sync.Mutex
	known map[codeKey]*code
	// size is that of their tables of lines, in all.
	size int
}

// of returns the code of a frame, or nil if its object is none.
func (cs *codes) of(m *memory, frame, object uint64) *code {
	if !m.is(object, m.types.code) {
		return nil
	}
	key := codeKey{
		object: object, name: m.pointer(object, codeName), file: m.pointer(object, codeFile), lines: m.pointer(object, codeLines),
		firstLine: m.integer(object, codeFirstLine), units: m.integer(object, objectLength),
	}
	cs.mu.Lock()
	c := cs.known[key]
	cs.mu.Unlock()
	if c != nil {
		return c
	}
	c = m.readCode(frame, key)
	if c != nil && !c.fleeting() {
		cs.remember(key, c)
	}
	return c
}

func (cs *codes) remember(key codeKey, c *code) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.known == nil || len(cs.known) == maxCodes || cs.size > maxBlobBytes {
		cs.known = map[codeKey]*code{}
		cs.size = 0
	}
	cs.size += len(c.lines)
	cs.known[key] = c
}

// fleeting reports whether the code came from eval or exec. A program that
// makes such code again and again gets the same addresses for all its parts.
func (c *code) fleeting() bool {
	return strings.HasPrefix(c.file, "<") && !strings.HasPrefix(c.file, "<frozen ")
}

func (m *memory) readCode(frame uint64, key codeKey) *code {
	name, hasName := m.text(key.name)
	file, hasFile := m.text(key.file)
	// Before 3.10, a missing table would put every instruction on the first line.
	lines := m.blob(key.lines)
	if !hasName || !hasFile || lines == nil {
		return nil
	}
	c := &code{name: name, file: file, lines: lines, firstLine: key.firstLine}
	if m.minor >= 11 {
		c.firstTraceable = unitSize * m.integer(key.object, codeFirstTraceable)
	} else {
		c.name = m.qualify(frame, key.object, name)
	}
	return c
}

// shortName returns the name without the classes and functions that it is in.
func (c *code) shortName() string { return c.name[strings.LastIndexByte(c.name, '.')+1:] }
