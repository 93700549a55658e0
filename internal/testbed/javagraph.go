package testbed

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gostack/stack"
)

// JavaFrames returns those among some frames that are Java's.
func JavaFrames(frames []stack.Frame) []stack.Frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f stack.Frame) bool { return f.Language != stack.Java })
}

// A JavaVerdict adds up the samples of the busy thread of Busy.java.
type JavaVerdict struct {
	Samples, Complete int
	// Copies counts those in a class that is loaded and unloaded.
	Copies int
	// Impossible says why each stack that cannot be true is not.
	Impossible []string
}

// Add judges a saved profile by the program's source.
func (v *JavaVerdict) Add(t testing.TB, profile string) {
	t.Helper()
	source, err := os.ReadFile(Fixture("java/Busy.java"))
	Check(t, err)
	lines := strings.Split("\n"+string(source), "\n")
	for _, s := range SampledStacks(t, profile) {
		if s.Thread != "busy" || s.End == stack.NotCaptured {
			continue
		}
		v.Samples += s.Count
		if s.End == stack.Complete {
			v.Complete += s.Count
		}
		calls := JavaFrames(s.Frames)
		if slices.ContainsFunc(calls, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "Busy$Copy1") }) {
			v.Copies += s.Count
		}
		if fault := javaFault(lines, calls, s.End); fault != "" {
			v.Impossible = append(v.Impossible, fmt.Sprintf("%s: %q", fault, Functions(s.Frames)))
		}
	}
}

// javaFault says why the busy thread cannot have a stack, or returns "".
func javaFault(lines []string, calls []stack.Frame, end stack.End) string {
	own := slices.DeleteFunc(slices.Clone(calls), func(f stack.Frame) bool { return f.File != "Busy.java" })
	if end == stack.Complete && (len(own) == 0 || own[len(own)-1].Function != "Busy$Worker.run") {
		return "it is complete, but does not start in run"
	}
	for i := 1; i < len(own); i++ {
		caller := own[i]
		class, method, _ := strings.Cut(own[i-1].Function, ".")
		if method == "<init>" {
			method = "new"
		}
		if caller.Line >= len(lines) || !strings.Contains(lines[caller.Line], method) {
			return fmt.Sprintf("line %d does not call %s", caller.Line, method)
		}
		isEven := strings.ContainsAny(class[len(class)-1:], "02468")
		if caller.Function == "Busy.even" && !isEven || caller.Function == "Busy.odd" && isEven {
			return class + " has the name of another class"
		}
	}
	return ""
}
