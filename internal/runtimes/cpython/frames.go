package cpython

import (
	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/stack"
)

const language stack.Language = "python"

// maxFrames bounds the frames of one thread or task, whatever --depth says.
const maxFrames = 1 << 16

// The doubts about a list of frames.
const (
	brokenList runtimes.Doubt = "its outer Python frames are missing: their list is broken"
	cyclicList runtimes.Doubt = "its outer Python frames are missing: their list runs in a circle"
	longList   runtimes.Doubt = "its outer Python frames are left out: there are more than --depth, or than 65536"
)

// A frame is one call of Python code.
type frame struct {
	addr uint64
	code *code
	// offset is that of the current instruction, in bytes. It is negative before the first.
	offset int
	// marker is an address in the native frame of the evaluator that runs it, or 0 if that is not known.
	marker uint64
}

func (f *frame) call(minor int) trace.Call {
	line := lineAt(minor, f.code.lines, f.code.firstLine, f.offset)
	return trace.Call{Language: language, Function: f.code.name, File: f.code.file, Line: max(line, noLine), Address: f.marker}
}

// A chain is the frames of one thread state, innermost first.
type chain struct {
	frames []frame
	doubt  runtimes.Doubt
	// entries counts the calls of the evaluator that the frames account for.
	entries int
	// marked counts the frames that have their marker.
	marked int
}

// torn reports whether the list was damaged, or in the middle of a change.
func (c *chain) torn() bool { return c.doubt == brokenList || c.doubt == cyclicList }

// enter gives a marker to the frames that one call of the evaluator runs.
func (c *chain) enter(marker uint64) {
	for ; c.marked < len(c.frames); c.marked++ {
		c.frames[c.marked].marker = marker
	}
	c.entries++
}

// A chainReader reads one chain.
type chainReader struct {
	*memory
	codes *codes
	chain
	// cframe is the record that the evaluator of the next frame keeps on the C stack, in 3.11.
	cframe uint64
}

// readChain reads at most limit frames of a thread state.
func (m *memory) readChain(state uint64, codes *codes, limit int) chain {
	r := chainReader{memory: m, codes: codes}
	addr := m.pointer(state, threadFrame)
	if m.minor == 11 || m.minor == 12 {
		r.cframe = addr
		addr = m.pointer(r.cframe, cframeFrame)
	}
	seen := map[uint64]bool{}
	for ; addr != 0 && r.doubt == runtimes.NoDoubt; addr = m.pointer(addr, framePrevious) {
		switch {
		case seen[addr]:
			r.doubt = cyclicList
		case len(r.frames) == limit && !r.isEntryFrame(addr), len(seen) == 2*maxFrames:
			r.doubt = longList
		case !r.add(addr):
			r.doubt = brokenList
		}
		seen[addr] = true
	}
	// Every frame was started by some call of the evaluator.
	if r.doubt == runtimes.NoDoubt && r.marked < len(r.frames) {
		r.doubt = brokenList
	}
	return r.chain
}

// isEntryFrame reports whether a frame is the one that, from 3.12, each call of
// the evaluator keeps on the C stack.
func (m *memory) isEntryFrame(addr uint64) bool {
	return m.minor >= 12 && m.tiny(addr, frameOwner) >= m.at[ownerEvaluator]
}

// add reports whether what is at an address can be the next frame.
func (r *chainReader) add(addr uint64) bool {
	if r.isEntryFrame(addr) {
		r.enter(addr)
		return true
	}
	f, ok := r.readFrame(addr, r.codes)
	if !ok {
		return false
	}
	if r.minor <= 10 {
		// Each frame has an evaluator of its own, which leaves no marker.
		r.frames = append(r.frames, f)
		r.enter(0)
		return true
	}
	if f.offset >= f.code.firstTraceable || r.tiny(addr, frameOwner) == r.at[ownerGenerator] {
		r.frames = append(r.frames, f)
	}
	if r.minor > 11 || r.tiny(addr, frameIsEntry) == 0 {
		return true
	}
	r.enter(r.cframe)
	r.cframe = r.pointer(r.cframe, cframePrevious)
	// An evaluator publishes its record before it has filled that in.
	return r.pointer(addr, framePrevious) == r.pointer(r.cframe, cframeFrame)
}

func (m *memory) codeObject(frame uint64) uint64 { return m.untag(m.pointer(frame, frameCode)) }

// readFrame returns false for what is no frame, or one in the middle of a change.
func (m *memory) readFrame(addr uint64, codes *codes) (frame, bool) {
	object := m.codeObject(addr)
	f := frame{addr: addr, code: codes.of(m, addr, object)}
	if f.code == nil {
		return f, false
	}
	if m.minor <= 10 {
		f.offset = m.integer(addr, frameInstruction)
		if m.minor == 10 {
			f.offset *= unitSize
		}
		return f, m.is(addr, m.types.frame)
	}
	offset := int64(m.pointer(addr, frameInstruction) - m.bytecode(addr, object))
	f.offset = int(offset)
	return f, offset >= -unitSize && offset < unitSize*int64(m.integer(object, objectLength))
}

// bytecode returns the address of the instructions that a frame runs. In a
// free-threaded build from 3.14, each thread may have a copy.
func (m *memory) bytecode(frame, object uint64) uint64 {
	if m.at[codeCopies] != 0 {
		if index := m.integer(frame, frameCopy); index > 0 {
			// The array of copies starts with its length.
			return m.slot(m.pointer(object, codeCopies), 1+uint64(index))
		}
	}
	return object + m.size(codeSize)
}

// maxSlots bounds the variables and values of one frame that are looked at.
const maxSlots = 1024

// valueStack returns the address of the bottom of a frame's value stack, which follows its variables.
func (m *memory) valueStack(frame uint64) uint64 {
	if m.minor <= 10 {
		return m.pointer(frame, frameValues)
	}
	return frame + m.size(frameLocals) + m.word*uint64(m.integer(m.codeObject(frame), codeLocalCount))
}

// slots returns a frame's variables and all the room of its value stack. How
// much of that is in use is not recorded, so some may be objects that are gone.
func (m *memory) slots(frame uint64) []uint64 {
	if frame == 0 {
		return nil
	}
	start := frame + m.size(frameLocals)
	end := m.valueStack(frame) + m.word*uint64(m.integer(m.codeObject(frame), codeStackSize))
	return m.references(start, (end-start)/m.word)
}

// references reads some slots of a frame.
func (m *memory) references(start, count uint64) []uint64 {
	objects := make([]uint64, min(count, maxSlots))
	for i := range objects {
		objects[i] = m.untag(m.slot(start, uint64(i)))
	}
	return objects
}

// self returns a frame's first variable.
func (m *memory) self(frame uint64) uint64 {
	return m.unwrapped(m.untag(m.pointer(frame, frameLocals)))
}
