package hotspot

import (
	"slices"
	"time"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/javathread"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/walk"
)

const (
	// maxFrames bounds a stack when --depth does not.
	maxFrames = 1 << 20
	// reuseTime is less than the VM needs to free code that a thread was running, and to compile other code into its place.
	reuseTime = 10 * time.Millisecond
	// maxRetries bounds the captures of a thread that is caught where its caller cannot be told.
	maxRetries = 3
)

const someFrozen runtimes.Doubt = "some outer frames of its virtual thread are in the heap, and are left out"

type threadLayout struct {
	size              uint64
	anchor, stackBase vmstructs.Field
}

func findThreadLayout(need *vmstructs.Needs) threadLayout {
	return threadLayout{size: need.Size("JavaThread"), anchor: need.Field("JavaThread::_anchor"), stackBase: need.Field("JavaThread::_stack_base")}
}

// A reading is what was read of one Java thread while it was held. It implements runtimes.Reading.
type reading struct {
	plug *plug
	vm   *vm
	tid  int
	// thread is the address of its JavaThread, and fields is a copy of that.
	thread uint64
	fields []byte
	// frames are its Java frames, innermost first, once Calls has returned.
	frames []frame
	// java is nil if the VM's objects cannot be read.
	java *javathread.Thread

	captured time.Time
	// unloads is what the counter of unloaded classes had by then.
	unloads uint64
	attempt int
	running bool

	unwinder unwinder
	// frozen is set if the stack lacks some frames, and lost if it ends in generated code.
	frozen, lost bool
}

type crossed struct {
	crossing
	at position
}

// A frame is one call of a Java method.
type frame struct {
	scope
	// sp and fp are those of the machine's frame, which inlined calls share.
	sp, fp uint64
	// interpreted is set if fp leads to an interpreter's frame. That of a native method may be one too.
	interpreted bool
	inlined     bool
}

// hold reads the little that changes once the thread runs again.
func (r *reading) hold(t *source.Thread) {
	v := r.vm
	r.fields = v.read.Bytes(r.thread, v.thread.size)
	r.unloads = v.read.Static(v.unloadCounter)
	r.attempt = t.Attempt
	r.running = t.State == source.Running
	// Java's stacks are deep, and one copy costs the thread less than two captures.
	t.Stack.FetchUpTo(t.Regs.Value(v.arch.SP), v.thread.stackBase.In(r.fields))
	if v.threads != nil {
		r.java = v.threads.Hold(t, r.thread, r.fields)
	}
	r.captured = time.Now()
}

// Lead implements runtimes.Reading.
func (r *reading) Lead(start *walk.Start) {
	d := r.plug.metadata
	d.lookAfter(r.captured)
	r.unwinder = unwinder{metadata: d, stack: start.Memory}
	if anchor := d.anchor.in(decode.From(r.fields, r.vm.thread.anchor.Offset)); isUsable(anchor, start.Regs.Value(d.arch.SP)) {
		r.unwinder.anchors = []position{anchor}
	}
	clear(r.plug.crossed)
	start.Guide = r.guide
}

// stale reports whether classes have been unloaded since the capture, so that its methods may be others by now.
func (r *reading) stale() bool { return r.unwinder.unloads != r.unloads }

// guide implements walk.Guide.
func (r *reading) guide(regs *arch.Regs, exact bool, stack walk.Memory) walk.Crossing {
	u := &r.unwinder
	a := u.arch
	pc := regs.Value(a.PC)
	if u.code.heapAt(pc) == nil {
		return walk.NotMine
	}
	sp, known := regs.Get(a.SP)
	if !known || r.stale() {
		return walk.Lost
	}
	u.stack = stack
	// Native code need not have saved fp, and a thread that is read in place does not show it.
	if _, known := regs.Get(a.FP); !known {
		regs.Set(a.FP, u.anchorAbove(sp).fp)
	}
	found := u.cross(regs, exact)
	r.plug.crossed[position{pc: pc, sp: sp}] = crossed{found, position{pc, sp, regs.Value(a.FP)}}
	if found.caller.pc == 0 {
		return walk.Lost
	}
	if found.outer.sp != 0 && !slices.Contains(u.anchors, found.outer) {
		u.anchors = append(u.anchors, found.outer)
	}
	*regs = u.registersAt(found.caller)
	return walk.CallerFrame
}

func (u *unwinder) registersAt(at position) arch.Regs {
	var regs arch.Regs
	regs.Set(u.arch.PC, at.pc)
	regs.Set(u.arch.SP, at.sp)
	regs.Set(u.arch.FP, at.fp)
	return regs
}

// Calls implements runtimes.Reading.
func (r *reading) Calls(steps []walk.Step) []trace.Call {
	// next is the last Java frame before the native frames that the steps are in.
	next := r.unwinder.anchorAbove(steps[0].SP)
	r.frames = make([]frame, 0, len(r.plug.crossed))
	for _, step := range steps {
		if step.Guessed && next.sp != 0 {
			break // The VM's record is better than a guess.
		}
		found, met := r.plug.crossed[position{pc: step.PC, sp: step.SP}]
		if !met {
			continue
		}
		r.add(found)
		r.lost = found.caller.pc == 0
		if found.entry || len(found.scopes) > 0 {
			next = found.outer
		}
	}
	r.addFrom(next)

	calls := make([]trace.Call, len(r.frames))
	for i, f := range r.frames {
		m := f.method
		calls[i] = trace.Call{Language: Language, Function: m.function, File: m.file, Line: m.line(f.bci), Inlined: f.inlined, Address: f.sp}
	}
	return calls
}

func (r *reading) add(found crossed) {
	r.frozen = r.frozen || found.frozen
	for i, s := range found.scopes {
		r.frames = append(r.frames, frame{scope: s, sp: found.at.sp, fp: found.at.fp, interpreted: found.interpreted, inlined: i < len(found.scopes)-1})
	}
}

// addFrom adds the Java frames that the native walk did not reach. It goes from anchor to anchor, and so needs no native frame.
func (r *reading) addFrom(at position) {
	u := &r.unwinder
	for passed := uint64(0); at.sp > passed && len(r.frames) < r.plug.depth && !r.stale(); {
		at = u.complete(at)
		regs := u.registersAt(at)
		found := u.cross(&regs, false)
		r.add(crossed{found, at})
		passed = at.sp
		at = found.caller
		if found.entry {
			at = found.outer
		}
	}
}

// Finish implements runtimes.Reading.
func (r *reading) Finish(walked *trace.Trace) runtimes.Thread {
	again := r.mayDoBetter()
	thread := r.describe(walked)
	thread.Again = thread.Again || again
	if r.frozen {
		thread.Doubt = someFrozen
	}
	return thread
}

// mayDoBetter reports whether another capture is likely to show more, or to be surer.
func (r *reading) mayDoBetter() bool {
	p := r.plug
	if p.process.Image().Kernel == nil {
		return false
	}
	if r.vm.read.Static(r.vm.unloadCounter) != r.unloads && (r.lost || r.stale()) {
		return true
	}
	if r.attempt >= maxRetries || p.process.Settings().Stop == source.StopAll {
		return false
	}
	// A profile keeps a short stack, since a second try would move the time to other code.
	return r.unwinder.newest.Sub(r.captured) > reuseTime || r.lost && r.running && !p.round.Repeated
}
