package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gostack/stack"
)

// nodeVersions is the variable that lists the versions to test, in place of those that CI installs.
const nodeVersions = "GOSTACK_NODES"

// The versions of node that CI installs.
const (
	OldestNode = "20"
	NewestNode = "26"
)

// NodeVersions returns the versions to test.
func NodeVersions() []string {
	if list := os.Getenv(nodeVersions); list != "" {
		return strings.Fields(list)
	}
	return []string{OldestNode, NewestNode}
}

var systemNodeVersion = sync.OnceValue(func() string {
	version, _ := exec.Command("node", "--version").Output() // Without one, it is no version's.
	return string(version)
})

// NodeOf returns the node of a version, or skips the test. It prefers the
// system's, which may be an official build, to one with a shared libnode.
func NodeOf(t testing.TB, version string) string {
	t.Helper()
	if strings.HasPrefix(systemNodeVersion(), "v"+version+".") {
		return Tool(t, "node")
	}
	return Tool(t, filepath.Join(Tools(), "node"+version, "bin", "node"))
}

// EachNode runs a test on each version.
func EachNode(t *testing.T, test func(t *testing.T, node string)) {
	t.Helper()
	for _, version := range NodeVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, NodeOf(t, version))
		})
	}
}

// TypeScript returns the directory of the TypeScript compiler's scripts, or skips the test.
func TypeScript(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Tools(), "typescript", "node_modules", "typescript", "lib")
	if _, err := os.Stat(dir); err != nil {
		Missing(t, "the TypeScript compiler of .ci/nodes.sh")
	}
	return dir
}

// JavaScript returns the frames of that language.
func JavaScript(frames []stack.Frame) []stack.Frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f stack.Frame) bool { return f.Language != stack.JavaScript })
}

// JudgeChurn reads a saved profile of node/churn.js. It returns how many samples
// are in the functions that it makes, and why each of those that cannot be true is not.
func JudgeChurn(t testing.TB, profile string) (samples int, impossible []string) {
	t.Helper()
	isMade := func(f stack.Frame) bool { return strings.HasPrefix(f.File, "made") }
	lineless := 0
	for _, s := range SampledStacks(t, profile) {
		calls := JavaScript(s.Frames)
		if !slices.ContainsFunc(calls, isMade) {
			continue
		}
		samples += s.Count
		if slices.ContainsFunc(calls, func(f stack.Frame) bool { return isMade(f) && f.Line == 0 }) {
			lineless += s.Count
		}
		if fault := churnFault(calls); fault != "" {
			impossible = append(impossible, fault)
		}
	}
	// A source that the collector moves or frees while it is read gives no line, but only for that sample.
	if lineless > max(samples/50, 4) {
		impossible = append(impossible, fmt.Sprint(lineless, " samples lack a line"))
	}
	return samples, impossible
}

// churnFault checks that each function has the number of its script and of its callee, and a line of its own.
func churnFault(calls []stack.Frame) string {
	for i, f := range calls {
		var number int
		if _, err := fmt.Sscanf(f.File, "made%d.js", &number); err != nil || f.Function == stack.Anonymous {
			continue
		}
		inner, outer := fmt.Sprint("inner", number), fmt.Sprint("outer", number)
		line := 1 + number%50
		switch {
		case f.Function == outer && (f.Line == line+1 || f.Line == 0):
		case f.Function != inner || f.Line != line && f.Line != 0:
			return fmt.Sprintf("%s is not at %s:%d", f.Function, f.File, f.Line)
		case i+1 == len(calls) || calls[i+1].Function != outer && calls[i+1].Function != "<unknown>":
			return fmt.Sprintf("%s is not under %s: %q", inner, outer, Functions(calls))
		}
	}
	return ""
}
