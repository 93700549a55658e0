package bash_test

import (
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

var profileTime = flag.String("profile-time", "300ms", "how long each profile of a busy script is")

// busyLines has the lines that each function of busy.sh can be at, with what it calls there.
var busyLines = map[string]map[int]string{
	"leaf":  {3: "", 4: "", 5: ""},
	"left":  {8: "", 9: "leaf", 10: ""},
	"right": {13: "", 14: "left", 15: "", 16: "leaf"},
	"main":  {19: "", 20: "", 21: "left", 22: "right", 23: ""},
}

func possible(frames []stack.Frame) bool {
	for i, f := range frames {
		callee, known := busyLines[f.Function][f.Line]
		// A shell that gets no CPU between the captures may stay in a return, where the line is not known.
		if i == 0 && f.Line == 0 {
			known = busyLines[f.Function] != nil
		}
		if !known || i > 0 && callee != frames[i-1].Function {
			return false
		}
	}
	return frames[len(frames)-1].Function == "main"
}

// sampledStacks returns the frames of bash in each sample of a saved profile.
func sampledStacks(t *testing.T, profile string) [][]stack.Frame {
	t.Helper()
	locations := map[int][]stack.Frame{}
	stacks := map[int][]stack.Frame{}
	var samples [][]stack.Frame
	for line := range strings.Lines(profile) {
		var record stack.Record
		tb.Check(t, json.Unmarshal([]byte(line), &record))
		switch {
		case record.Location != nil:
			locations[record.Location.ID] = slices.DeleteFunc(record.Location.Frames, func(f stack.Frame) bool { return f.Language != "bash" })
		case record.Stack != nil:
			for _, id := range record.Stack.Locations {
				stacks[record.Stack.ID] = append(stacks[record.Stack.ID], locations[id]...)
			}
		case record.Tick != nil:
			for _, sample := range record.Tick.Samples {
				samples = append(samples, stacks[sample.Stack])
			}
		}
	}
	return samples
}

func TestAProfileOfABusyScriptHasNoImpossibleStack(t *testing.T) {
	tb.EachBash(t, func(t *testing.T, bash string) {
		shell := tb.Start(t, bash, tb.Fixture("bash/busy.sh"))
		// A loaded machine gives few samples in each profile.
		count := 0
		// A shell that gets no CPU stays where it is, so vague samples in a row count once.
		vague := 0
		tb.Eventually(t, "there are enough samples", func() bool {
			profile := tb.Run(t, "profile", "--no-lines", "--rate", "1000", "--duration", *profileTime, "--format", "json", shell.ID()).OK(t)
			wasExact := true
			for _, frames := range sampledStacks(t, profile) {
				if len(frames) > 0 && !possible(frames) {
					t.Fatalf("an impossible stack: %q", callers(frames))
				}
				// In the middle of changing an array, a shell has only native frames.
				exact := len(frames) > 0 && frames[0].Line != 0
				switch {
				case exact:
					count++
				case wasExact:
					vague++
				}
				wasExact = exact
			}
			return count >= 50
		})
		t.Logf("%d samples have a function and a line, and %d stretches lack one", count, vague)
		if vague > count/2 {
			t.Error("too many samples lack a function or a line")
		}
	})
}
