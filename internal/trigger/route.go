package trigger

import (
	"hash/maphash"
	"slices"
	"strings"

	"gostack/internal/explain"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

// A route is a stack as stalls are judged by it: from the outermost frame in,
// and without what changes while a thread stays in one call.
type route struct {
	stack *history.Stack
	// steps has two for each frame: the function, and the place in it.
	steps []uint64
	// functions identifies the functions alone.
	functions uint64
	// goLock is set in the slow path of one of Go's locks.
	goLock bool
}

// routes makes the route of each stack once, until it is told to forget them.
type routes struct {
	seed  maphash.Seed
	known map[*history.Stack]*route
}

func newRoutes() *routes {
	return &routes{seed: maphash.MakeSeed(), known: map[*history.Stack]*route{}}
}

func (rs *routes) of(s *history.Stack) *route {
	r := rs.known[s]
	if r == nil {
		r = rs.trace(s)
		rs.known[s] = r
	}
	return r
}

func (rs *routes) forget() { clear(rs.known) }

// A function is known by its name, or else by where it starts.
type function struct {
	name, module string
	start        stack.Address
}

func (rs *routes) trace(s *history.Stack) *route {
	r := &route{stack: s}
	var frames []*stack.Frame
	for f := range s.All {
		frames = append(frames, f)
		r.goLock = r.goLock || strings.HasPrefix(f.Function, "sync.(*Mutex).Lock") || strings.HasPrefix(f.Function, "sync.(*RWMutex).")
	}
	for _, f := range slices.Backward(telling(frames)) {
		name := maphash.Comparable(rs.seed, function{f.Function, f.Module, f.FunctionOffset})
		// A compiler may make several calls of one line.
		place := uint64(f.Line)
		if f.Line == 0 {
			place = uint64(f.Offset)
		}
		r.steps = append(r.steps, name, place)
		r.functions = maphash.Comparable(rs.seed, [2]uint64{r.functions, name})
	}
	return r
}

// telling drops the frames of the kernel and the C library or Go's runtime at the
// inner end, and an interpreter's own, which change as it optimises a script.
func telling(frames []*stack.Frame) []*stack.Frame {
	for i, f := range slices.Backward(frames) {
		if f.Language != "" {
			inner := slices.DeleteFunc(frames[:i:i], func(f *stack.Frame) bool { return f.Language == "" })
			return append(inner, frames[i:]...)
		}
	}
	first := slices.IndexFunc(frames, func(f *stack.Frame) bool {
		return f.FoundBy != stack.ByKernel && !explain.IsRuntimeLibrary(f.Module) && !inGoRuntime(f)
	})
	return frames[max(first, 0):]
}

// shared returns how many steps two lists start with in common.
func shared(a, b []uint64) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// A turning is where a route leaves the way to an actor's usual wait. In an
// event loop, it is the call that the loop is making.
type turning struct {
	depth int
	step  uint64
}

// noTurning is that of code which runs in one of the loop's own functions, between
// the calls that it makes, and of a stack that has lost its outer frames.
var noTurning = turning{}

func (s *sighting) turningFrom(home *route) turning {
	steps := s.route.steps
	depth := shared(steps, home.steps)
	if depth == 0 || depth == len(steps) || depth == len(steps)-1 && s.running {
		return noTurning
	}
	return turning{depth, steps[depth]}
}

func inGoRuntime(f *stack.Frame) bool { return strings.HasPrefix(f.Function, "runtime.") }
