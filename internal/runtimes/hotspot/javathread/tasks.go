package javathread

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/target/trace"
	"gostack/internal/waits"
	"gostack/stack"
)

var virtualKind = &runtimes.TaskKind{Language: stack.Java}

const (
	// maxNamed bounds the waits of virtual threads for whose objects a name is searched.
	maxNamed = 1024
	// A second look at a virtual thread is so many readings, with a rest between.
	secondLooks = 5
	lookRest    = time.Millisecond
)

const notStarted runtimes.Doubt = "it has not started yet"

// A virtualThread is one at one moment.
type virtualThread struct {
	observation
	thread   heap.Object
	standing standing
	// moved is set if its standing changed while it was read.
	moved bool
	// carrier is the thread that it is on, or 0.
	carrier int
	chunks  []Chunk
	whole   bool
	found   *finding
	frames  []Frame
}

// A standing is what changes of a virtual thread when it runs.
type standing struct {
	state, sp, pc int64
	chunk         heap.Object
}

func standingOf(v *heap.View, thread heap.Object) standing {
	chunk := innermostChunk(v, thread)
	return standing{state: v.Number(thread, virtualClass, "state"), sp: v.Number(chunk, chunkClass, "sp"), pc: v.Number(chunk, chunkClass, "pc"), chunk: chunk}
}

// Tasks is runtimes.Runtime's. It lists the virtual threads.
func (r *Reader) Tasks(ctx context.Context, each func(runtimes.Task)) error {
	listed := map[uint64]bool{}
	// Those on a carrier are listed as they were when that was held.
	for _, t := range r.threads {
		if t.observed && t.seen.virtual.ID != 0 && !listed[t.seen.virtual.ID] {
			listed[t.seen.virtual.ID] = true
			each(r.mountedTask(t))
		}
	}
	var batch []*virtualThread
	read := func(v *heap.View, threads []heap.Object) {
		batch = batch[:0]
		for _, thread := range threads {
			if t := r.readVirtual(v, thread); t != nil && !listed[t.virtual.ID] {
				batch = append(batch, t)
			}
		}
		later := r.heap.Look()
		defer later.Forget()
		for _, t := range batch {
			t.moved = t.standing != standingOf(later, t.thread)
		}
	}
	keep := func() {
		for _, t := range batch {
			// A profile has one that is on a carrier in that thread's sample.
			if !listed[t.virtual.ID] && (t.carrier == 0 || !r.round.Repeated) {
				listed[t.virtual.ID] = true
				each(r.frozenTask(t))
			}
		}
	}
	return r.eachVirtual(ctx, read, keep)
}

func newTask(seen *observation) runtimes.Task {
	return runtimes.Task{TaskID: runtimes.TaskID{Kind: virtualKind, ID: seen.virtual.ID}, Name: seen.virtual.Name, State: seen.status.state()}
}

// mountedTask has the frames that are inward of the carrier's own. The outer
// ones may be in the heap, and those are added if the thread still stands there.
func (r *Reader) mountedTask(t *Thread) runtimes.Task {
	task := newTask(&t.seen)
	task.TID = t.tid
	task.InKernel = true
	frames := t.frames()
	entry := slices.IndexFunc(frames, func(f Frame) bool {
		return f.Class == continuationClass && (f.Method == "enterSpecial" || f.Method == "run")
	})
	if entry >= 0 {
		frames = frames[:entry]
	}
	whole := len(frames) > 0 && isOutermost(frames[len(frames)-1])
	if !whole && entry >= 0 && t.seen.sp != 0 {
		var chunks []Chunk
		stays := false
		steady := r.settle(func(v *heap.View) {
			thread := r.mounted(v, t.addr)
			chunks, stays = chunksOf(v, thread)
			now := r.observe(v, t.addr, r.layout.placeOf(v, t.addr))
			stays = stays && t.seen.sameWait(&now)
		})
		if steady && stays {
			var outer []Frame
			outer, whole = r.thawAll(chunks)
			frames = slices.Concat(frames, outer)
		}
	}
	r.giveFrames(&task, frames, whole)
	return task
}

func isOutermost(f Frame) bool { return f.Class == continuationClass && f.Method == "enter" }

func (r *Reader) thawAll(chunks []Chunk) (frames []Frame, whole bool) {
	for _, chunk := range chunks {
		more, whole := r.thaw(chunk)
		frames = append(frames, more...)
		if !whole {
			return frames, false
		}
	}
	return frames, len(frames) > 0 && isOutermost(frames[len(frames)-1])
}

func (r *Reader) giveFrames(task *runtimes.Task, frames []Frame, whole bool) {
	walked := trace.Walk{End: stack.Complete}
	if !whole {
		walked.End = stack.Unreadable
	}
	if depth := r.process.Settings().Depth; depth > 0 && len(frames) > depth {
		frames = frames[:depth]
		walked.End = stack.Depth
	}
	if len(frames) == 0 {
		task.Trace = trace.NotCaptured
		task.Doubt = cmp.Or(task.Doubt, runtimes.KeptMoving)
		return
	}
	calls := make([]trace.Call, len(frames))
	for i := range frames {
		calls[i] = frames[i].Call
	}
	walked.Calls = [][]trace.Call{calls}
	task.Trace = r.process.Share(&walked)
}

// readVirtual returns nil for a thread that has ended.
func (r *Reader) readVirtual(v *heap.View, thread heap.Object) *virtualThread {
	t := &virtualThread{observation: r.observeVirtual(v, thread), thread: thread, standing: standingOf(v, thread)}
	if t.status.has(terminated) {
		return nil
	}
	if v.Ref(thread, virtualClass, "carrierThread") != 0 {
		t.carrier = r.partyOf(v, thread).TID
		return t
	}
	t.chunks, t.whole = chunksOf(v, thread)
	var thawed bool
	t.frames, thawed = r.thawAll(t.chunks)
	t.whole = t.whole && thawed
	if isIn(t.frames, virtualClass, "parkNanos") && t.status.has(parked) {
		// The first releases of Java 21 have one state for both kinds of park.
		t.status |= timed
	}
	if !r.round.Repeated {
		t.found = r.describe(v, t.waiter())
	}
	return t
}

func (t *virtualThread) waiter() *waiter {
	w := &waiter{observation: t.observation, frames: t.frames, self: stack.Party{Task: t.virtual.ID}}
	w.locals = func(*heap.View) []byte {
		if len(t.chunks) == 0 {
			return nil
		}
		return decode.Clip(t.chunks[0].Stack, 0, localsSize)
	}
	return w
}

// virtualStates has the constants of VirtualThread for a thread that waits off its carrier, and for one that has ended.
var virtualStates = [...]struct {
	name   string
	status status
}{
	{"PARKED", alive | waiting | parked},
	{"TIMED_PARKED", alive | waiting | parked | timed},
	{"BLOCKED", alive | entering},
	{"WAIT", alive | waiting | inWait},
	{"TIMED_WAIT", alive | waiting | inWait | timed},
	{"TERMINATED", terminated},
}

func virtualStatus(v *heap.View, thread heap.Object) status {
	state, class := v.Number(thread, virtualClass, "state"), v.ClassOf(thread)
	for i := range virtualStates {
		// A constant that this version lacks reads as 0, which is that of a new thread.
		if s := &virtualStates[i]; state != 0 && v.StaticNumber(class, s.name) == state {
			return s.status
		}
	}
	return alive
}

// observeVirtual is observe for a virtual thread that is off its carrier.
func (r *Reader) observeVirtual(v *heap.View, thread heap.Object) observation {
	seen := observation{status: virtualStatus(v, thread), epoch: v.Epoch()}
	seen.virtual = stack.VirtualThread{ID: idOf(v, thread), Name: nameOf(v, thread)}
	seen.sp = uint64(v.Number(innermostChunk(v, thread), chunkClass, "sp"))
	// The tables leave out its ObjectWaiter, which has two links, a null for its
	// thread, a handle of the virtual thread, and then the monitor.
	const handleAt, monitorAt = 3 * vmstructs.Word, 4 * vmstructs.Word
	if node := uint64(v.Number(thread, virtualClass, "objectWaiter")); node != 0 && v.Root(v.Word(node+handleAt)) == thread {
		switch {
		case seen.status.has(entering):
			seen.pending = v.Word(node + monitorAt)
		case seen.status.has(inWait):
			seen.waiting = v.Word(node + monitorAt)
		}
	}
	r.findObject(v, &seen, thread)
	return seen
}

func (r *Reader) frozenTask(t *virtualThread) runtimes.Task {
	task := newTask(&t.observation)
	switch {
	case t.carrier != 0, t.moved:
		task.Doubt = runtimes.RanMeanwhile
	case t.standing.chunk == 0:
		task.Doubt = notStarted
	}
	r.giveFrames(&task, t.frames, t.whole)
	if t.found != nil && !t.moved {
		task.Wait = r.frozenWait(t)
	}
	return task
}

// frozenWait completes the wait of a virtual thread that is off its carrier. No
// scheduler vouches that such a thread has not run, so its verdict is only likely.
func (r *Reader) frozenWait(t *virtualThread) *waits.RuntimeWait {
	if r.named < maxNamed {
		r.named++
		r.name(&t.found.Wait.Resource, t.waiter())
	}
	wait := &t.found.RuntimeWait
	if !wait.Exclusive {
		return wait
	}
	t.chunks = nil
	r.frozen[t.virtual.ID] = t
	wait.Unproved = r.live
	wait.Unmoved = func() bool {
		for range secondLooks {
			if !r.chainStays(t) {
				return false
			}
			time.Sleep(lookRest)
		}
		return true
	}
	return wait
}

// chainStays reports whether a virtual thread is as it was, and so is each that it waits for, in turn.
func (r *Reader) chainStays(t *virtualThread) bool {
	for seen := map[uint64]bool{}; t != nil && !seen[t.virtual.ID]; {
		seen[t.virtual.ID] = true
		var now *virtualThread
		steady := r.settle(func(v *heap.View) {
			now = nil
			if thread := r.virtualByID(v, t.virtual.ID); thread != 0 {
				now = r.readVirtual(v, thread)
			}
		})
		if !steady || now == nil || now.found == nil || !t.sameWait(&now.observation) || !t.found.sameHolders(now.found) {
			return false
		}
		if len(t.found.Wait.Holders) == 0 {
			break
		}
		t = r.frozen[t.found.Wait.Holders[0].Task]
	}
	return true
}
