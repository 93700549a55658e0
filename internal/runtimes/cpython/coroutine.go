package cpython

import "slices"

// A progress says how far a coroutine or generator has got.
type progress uint8

const (
	finished progress = iota
	created
	suspended
	executing
)

func (m *memory) isCoroutine(object uint64) bool {
	return m.is(object, m.types.coroutine) || m.is(object, m.types.generator) || m.is(object, m.types.asyncGenerator)
}

// coroutineFrame returns the address of a coroutine's frame, and how far it has got.
func (m *memory) coroutineFrame(object uint64) (uint64, progress) {
	if m.minor >= 11 {
		return object + m.size(generatorFrame), m.progressOf(m.tiny(object, generatorState))
	}
	addr := m.pointer(object, generatorFrame)
	switch {
	case addr == 0:
		return 0, finished
	case m.minor == 10:
		return addr, m.progressOf(m.tiny(addr, frameRunning))
	case m.tiny(addr, frameRunning) != 0:
		return addr, executing
	case m.integer(addr, frameInstruction) < 0:
		return addr, created
	}
	return addr, suspended
}

// progressOf reads a frame's state. Each version has the states in this order, with its own numbers.
func (m *memory) progressOf(state int32) progress {
	switch {
	case state == m.at[stateCreated]:
		return created
	case state < m.at[stateExecuting]:
		return suspended
	case state == m.at[stateExecuting]:
		return executing
	}
	return finished
}

// awaited returns what a suspended frame awaits, which is on top of its value stack.
func (m *memory) awaited(frame uint64) uint64 {
	var top uint64
	switch {
	case m.minor <= 9, m.minor >= 14:
		top = m.pointer(frame, frameTop)
	case m.minor == 10:
		top = m.valueStack(frame) + m.word*uint64(m.integer(frame, frameTop))
	default:
		top = frame + m.size(frameLocals) + m.word*uint64(m.integer(frame, frameTop))
	}
	// From 3.15 an index lies on top of it.
	const searched = 2
	for i := uint64(1); i <= searched && top-i*m.word >= m.valueStack(frame); i++ {
		if object := m.untag(m.wordAt(top - i*m.word)); object != 0 {
			return object
		}
	}
	return 0
}

// wrappers are the awaitables whose first field is a coroutine, a generator or another wrapper.
var wrappers = []string{"async_generator_asend", "async_generator_athrow", "coroutine_wrapper", "anext_awaitable"}

// coroutineIn returns the coroutine that an awaitable is or wraps, or 0.
func (m *memory) coroutineIn(object uint64) uint64 {
	for range wrappers {
		if m.isCoroutine(object) {
			return object
		}
		if !slices.Contains(wrappers, m.className(object)) {
			break
		}
		object = m.pointer(object, objectSize)
	}
	return 0
}

// readAwaits returns the frames of a coroutine and of those that it awaits,
// innermost first, and how far it has got. Of one that runs it has only its own frame.
func (m *memory) readAwaits(object uint64, codes *codes, limit int) (chain, progress) {
	var c chain
	_, outermost := m.coroutineFrame(object)
	seen := map[uint64]bool{}
	for object != 0 && !seen[object] {
		seen[object] = true
		addr, state := m.coroutineFrame(object)
		if state == finished || len(c.frames) > 0 && state != suspended {
			break
		}
		f, ok := m.readFrame(addr, codes)
		if !ok {
			c.doubt = brokenAwaits
			break
		}
		if len(c.frames) == limit {
			c.doubt = longAwaits
			break
		}
		// In 3.12 the frame is still at its yield, whose own handler would make a
		// lock that it awaits look entered. Later versions are past that.
		if m.minor == 12 && state == suspended {
			f.offset += unitSize
		}
		c.frames = append(c.frames, f)
		if state != suspended {
			break
		}
		object = m.coroutineIn(m.awaited(addr))
		if seen[object] {
			c.doubt = brokenAwaits
		}
	}
	slices.Reverse(c.frames)
	return c, outermost
}
