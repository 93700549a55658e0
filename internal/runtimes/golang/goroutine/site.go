package goroutine

import (
	"strings"

	"gostack/internal/arch"
	"gostack/internal/format/pclntab"
	"gostack/walk"
)

// A Site is what a stack's code says of a wait. Goroutines with equal stacks
// have equal sites. The wait reason would not do: Go 1.19 has one for all locks.
type Site struct {
	kind BlockKind
	// frame is the step whose first argument leads to the object.
	frame int
	// sends is set for a send statement.
	sends bool
	// pointers are the places in that frame that may have a Cond, from its caller's sp.
	pointers []uint64
}

// A siteCall is a call, which may have been inlined into its step's function.
type siteCall struct {
	name string
	step int
	// whole is set if it is that function itself.
	whole bool
}

// siteDepth is more steps than lie between a program's call and gopark.
const siteDepth = 8

var simpleSites = map[string]BlockKind{
	"runtime.chanrecv": OnChannel,
	"runtime.chansend": OnChannel,
	"runtime.selectgo": OnSelect,
	"runtime.block":    Forever,
	"time.Sleep":       OnSleep,
}

// SiteOf tells how a goroutine with a stack is parked.
func (r *Runtime) SiteOf(steps []walk.Step) Site {
	calls := r.siteCalls(steps)
	for i, call := range calls {
		if kind, found := simpleSites[call.name]; found {
			return Site{kind: kind, sends: call.name == "runtime.chansend"}
		}
		// These functions use their first argument after the wait, and so keep it in their frames.
		site := Site{frame: call.step}
		switch call.name {
		case "runtime.gopark", "runtime.goparkunlock", "runtime.netpollblock", "sync.runtime_notifyListWait":
			continue
		case "internal/poll.runtime_pollWait":
			site.kind = OnFile
		case "sync.(*Cond).Wait":
			site.kind = OnCond
			site.pointers = r.livePointers(steps[call.step])
		case "runtime.semacquire1":
			site.kind = semaphoreUse(calls[i+1:])
		}
		// A pollDesc and a Cond can be checked, but only the compiler can vouch for a semaphore.
		checked := site.kind == OnFile || site.kind == OnCond
		if !call.whole || call.step+1 >= len(steps) || !checked && !r.keepsFirstArgument(steps[call.step]) {
			return Site{}
		}
		return site
	}
	return Site{}
}

// siteCalls returns the innermost calls of a stack, or nil unless it has parked.
func (r *Runtime) siteCalls(steps []walk.Step) []siteCall {
	var calls []siteCall
	for i, step := range steps[:min(len(steps), siteDepth)] {
		addr := step.PC - 1 - r.Bias
		fn, found := r.Table.Find(addr)
		if !found {
			break
		}
		// A goroutine that was preempted on entering gopark has no frame there yet.
		if i == 0 && (fn.Name() != "runtime.gopark" || fn.FrameSize(addr) <= 0) {
			return nil
		}
		inlined := fn.Calls(addr)
		for j, call := range inlined {
			calls = append(calls, siteCall{name: call.Function, step: i, whole: j == len(inlined)-1})
		}
	}
	return calls
}

// keepsFirstArgument asks the compiler whether a frame has a pointer there.
func (r *Runtime) keepsFirstArgument(step walk.Step) bool {
	addr := step.PC - 1 - r.Bias
	fn, _ := r.Table.Find(addr)
	arguments, known := fn.StackMap(pclntab.ArgsMaps, addr)
	return known && arguments.Live(0)
}

// livePointers returns where a frame keeps the pointers that it will still use, from its caller's sp.
func (r *Runtime) livePointers(step walk.Step) (offsets []uint64) {
	const mostWords = 64
	addr := step.PC - 1 - r.Bias
	fn, _ := r.Table.Find(addr)
	arguments, _ := fn.StackMap(pclntab.ArgsMaps, addr)
	locals, _ := fn.StackMap(pclntab.LocalsMaps, addr)
	for i := range uint64(mostWords) {
		if arguments.Live(i) {
			offsets = append(offsets, r.linkSize()+i*r.word())
		}
		if locals.Live(i) {
			offsets = append(offsets, r.localsEnd(0)-(locals.Words-i)*r.word())
		}
	}
	return offsets
}

// semaphoreUse tells what a semaphore is part of, by the callers of semacquire1.
func semaphoreUse(callers []siteCall) BlockKind {
	kind := OnSemaphore
	for _, call := range callers {
		// Go 1.24 moved the mutex to a package of its own.
		switch name := strings.TrimPrefix(call.name, "internal/"); {
		case strings.HasPrefix(name, "sync.runtime_Semacquire"), name == "sync.(*Mutex).Lock":
		case name == "sync.(*Mutex).lockSlow":
			kind = OnMutex
		case name == "sync.(*RWMutex).Lock" && kind == OnMutex:
			return OnWriteLock
		case name == "sync.(*Once).doSlow" && kind == OnMutex:
			return OnOnce
		case name == "sync.(*RWMutex).Lock":
			return OnReaders
		case name == "sync.(*RWMutex).RLock":
			return OnReadLock
		case name == "sync.(*WaitGroup).Wait":
			return OnWaitGroup
		default:
			return kind
		}
	}
	return kind
}

// pushesReturn reports whether a call leaves its return address on the stack.
func (p *Program) pushesReturn() bool { return p.Arch.LR == arch.NoReg }
