package target

import (
	"errors"
	"math/bits"
	"slices"
	"sync"
	"time"

	"gostack/internal/arch"
	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// A Target is one process image, with all that has been learnt about it. Its
// methods must be called one at a time.
type Target struct {
	session  *Session
	image    source.Image
	space    *module.Space
	runtimes []runtimes.Runtime
	tops     stackTops

	// mu lets one tracer at a time walk. No thread is held meanwhile.
	mu     sync.Mutex
	walker *walk.Walker
	// start and steps are scratch space.
	start  walk.Start
	steps  []walk.Step
	traces trace.Table
	// recognized has the modules that the runtimes have been shown.
	recognized map[*module.Module]bool
	// used has the modules that this round's stacks point into.
	used []*module.Module
	// refreshAfter keeps a process with many broken stacks from having its
	// mappings read for each of them.
	refreshAfter time.Time
	longestPause time.Duration
	// notes are the runtimes' notes, of which TakeNotes has returned notesTaken.
	notes      []string
	notesTaken int
	// lastWaiting caches the latest answer of innermostFrames.
	lastWaiting waitingStack
	// bothEnds is set during CaptureEnds.
	bothEnds bool
}

// Attach starts to read an image.
func (s *Session) Attach(image source.Image) (*Target, error) {
	space, err := module.NewSpace(image.Memory, s.files)
	if err != nil {
		return nil, err
	}
	t := &Target{session: s, image: image, space: space}
	t.forget()
	for _, plug := range s.Runtimes {
		t.runtimes = append(t.runtimes, plug(services{t}))
	}
	return t, nil
}

// Image returns the target's source.
func (t *Target) Image() source.Image { return t.image }

// Space returns the target's address space.
func (t *Target) Space() *module.Space { return t.space }

// LongestPause returns the longest that any thread was held, whatever for.
func (t *Target) LongestPause() time.Duration { return t.longestPause }

// maxNotes bounds the notes of one image, which a long profile could go on collecting.
const maxNotes = 100

func (t *Target) note(text string) {
	if len(t.notes) < maxNotes && !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// TakeNotes returns what the runtimes have said of the process since the last call.
func (t *Target) TakeNotes() []string {
	fresh := t.notes[t.notesTaken:]
	t.notesTaken = len(t.notes)
	return fresh
}

// forget drops all that depends on which code is where.
func (t *Target) forget() {
	t.walker = walk.New(t.image.Arch(), t.space, t.walkOptions())
	t.traces = trace.Table{}
	t.recognized = map[*module.Module]bool{}
}

func (t *Target) walkOptions() walk.Options {
	options := t.session.Walk
	all := t.space.Mappings()
	if t.image.Arch() == arch.ARM64 && len(all) > 0 {
		// A signature fills the bits above the address space, whose top is the stack.
		const fewestBits = 39
		options.AddressMask = 1<<max(bits.Len64(all[len(all)-1].End-1), fewestBits) - 1
	}
	return options
}

// mayRefresh keeps the reading of mappings to a fifth of our time.
func (t *Target) mayRefresh() bool { return time.Now().After(t.refreshAfter) }

// refresh reads the mappings again, and reports whether the code has changed.
func (t *Target) refresh() bool {
	start := time.Now()
	changed, _ := t.space.Refresh() // The capture reports a process that has gone.
	t.refreshAfter = time.Now().Add(4 * time.Since(start))
	if changed {
		t.forget()
	}
	return changed
}

// guard runs something that may read a mapped file, and reports whether it ran
// to its end. A fault or a bug in it costs only that one answer.
func (t *Target) guard(read func()) bool {
	err := elffile.Guard(read)
	switch {
	case errors.Is(err, elffile.ErrFault):
		t.session.Warn("a mapped file was " + err.Error())
	case err != nil:
		t.session.Warn(err.Error())
	}
	return err == nil
}

// walk walks a native stack. Its steps are valid until the next walk.
func (t *Target) walk(start walk.Start) trace.Walk {
	walkStack := t.walker.Walk
	if t.bothEnds {
		walkStack = t.walker.WalkEnds
		start.Memory = source.NewWindow(t.image.Memory)
	}
	var end stack.End
	if !t.guard(func() { t.steps, end = walkStack(t.steps[:0], start) }) {
		a := t.image.Arch()
		first := walk.Step{PC: a.CodeAddress(start.Regs.Value(a.PC)), FoundBy: stack.ByRegisters, Exact: !start.Returning}
		t.steps = append(t.steps[:0], first)
		end = stack.Unreadable
	}
	return trace.Walk{Steps: t.steps, End: end}
}

// share returns the trace of a walk, and starts to name its frames.
func (t *Target) share(found *trace.Walk) *trace.Trace {
	shared := t.traces.Share(found, t.locate)
	for _, m := range shared.Modules {
		if !slices.Contains(t.used, m) {
			t.used = append(t.used, m)
		}
	}
	return shared
}

// locate finds what is at the address of a new place.
func (t *Target) locate(place *trace.Place) {
	t.locateInFile(place)
	addr := place.Lookup()
	if !place.Signal && place.Module == nil && len(place.Calls) == 0 && t.space.Executable(addr) {
		place.Name = t.nameCode(addr)
	}
}

// locateInFile is locate without the names of generated code.
func (t *Target) locateInFile(place *trace.Place) {
	addr := place.Lookup()
	t.guard(func() { place.Module = t.space.At(addr) })
	if m := place.Module; !place.Signal && m != nil && m.File != nil {
		t.session.names.Request(m.File, addr-m.Bias)
	}
}

// SameStack reports whether a thread has stayed where it was. The innermost
// address may move within its function, as it does in a thread that spins.
func (t *Target) SameStack(before, after *trace.Trace) bool {
	if !trace.SameCallers(before, after) {
		return false
	}
	// Generated code has no symbol, but its runtime has named the same function in both.
	if innermost := &before.Places[0]; innermost.Module == nil && len(innermost.Calls) > 0 {
		return true
	}
	from, to := before.Places[0].PC, after.Places[0].PC
	var start, end uint64
	t.guard(func() { _, start, end = t.space.Function(from) })
	return to == from || to >= start && to < end
}
