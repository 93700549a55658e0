package testbed

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gostack/stack"
)

// A CallGraph says what each line of busy.py can call, and in which function the line is.
type CallGraph struct {
	path              string
	callee, enclosing map[int]string
}

// BusyGraph reads the graph from the comments of busy.py.
func BusyGraph(t testing.TB) *CallGraph {
	t.Helper()
	g := &CallGraph{path: Fixture("python/busy.py"), callee: map[int]string{}, enclosing: map[int]string{}}
	source, err := os.ReadFile(g.path)
	Check(t, err)
	function := ""
	for i, line := range strings.Split(string(source), "\n") {
		if _, signature, found := strings.Cut(line, "def "); found {
			function, _, _ = strings.Cut(signature, "(")
		}
		g.enclosing[i+1] = function
		_, g.callee[i+1], _ = strings.Cut(line, "# calls ")
	}
	return g
}

// Judge reads a saved profile, and returns how many samples it has of the busy
// thread, and why each of those that cannot be true is not.
func (g *CallGraph) Judge(t testing.TB, profile string) (samples int, impossible []string) {
	t.Helper()
	for _, sampled := range SampledStacks(t, profile) {
		// A list of frames that stayed torn is marked so, and is not counted.
		if sampled.Thread != "busy" || slices.Contains(Functions(sampled.Frames), "<unknown>") {
			continue
		}
		samples += sampled.Count
		if fault := g.fault(sampled.Frames); fault != "" {
			impossible = append(impossible, fault)
		}
	}
	return samples, impossible
}

// fault says why the busy thread cannot have a stack, or returns "".
func (g *CallGraph) fault(frames []stack.Frame) string {
	calls := slices.DeleteFunc(slices.Clone(frames), func(f stack.Frame) bool { return f.Language == "" })
	short := func(f stack.Frame) string { return f.Function[strings.LastIndexByte(f.Function, '.')+1:] }
	root := slices.IndexFunc(calls, func(f stack.Frame) bool { return f.Function == "work" })
	const threadFrames = 3
	if root < 0 || len(calls) != root+1+threadFrames {
		return fmt.Sprintf("it does not start in work: %q", Functions(calls))
	}
	for i, f := range calls[:root+1] {
		// The compiler gives no line to some instructions, none of which is a call.
		lineless := i == 0 && f.Line == 0
		if f.File != g.path || !lineless && g.enclosing[f.Line] != short(f) {
			return fmt.Sprintf("%s is not at %s:%d", f.Function, f.File, f.Line)
		}
		if i > 0 && g.callee[f.Line] != short(calls[i-1]) {
			return fmt.Sprintf("line %d does not call %s: %q", f.Line, calls[i-1].Function, Functions(calls))
		}
	}
	return ""
}
