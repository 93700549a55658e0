package java_test

import (
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

const framesFixture = "java/Frames.java"

// blockedWays are the threads of Frames.java.
var blockedWays = []string{"inlined", "monitor", "sleep", "wait", "deep", "unicode", "handle", "reflection", "initialiser", "deoptimised"}

// A mode is a way to run Frames.java. -Xbatch has a method compiled by the time that its rounds end.
type mode struct {
	name   string
	flags  []string
	rounds string
}

var (
	interpreted = mode{"interpreted", []string{"-Xint"}, "0"}
	byC1        = mode{"C1", []string{"-Xbatch", "-XX:TieredStopAtLevel=1"}, "2500"}
	byC2        = mode{"C2", []string{"-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=1000"}, "8000"}
)

func (m mode) start(t *testing.T, jdk tb.JDK, flags ...string) *tb.Program {
	t.Helper()
	return startAsleep(t, jdk.Command(t, framesFixture, slices.Concat(m.flags, flags, []string{"-Xmx32m"}), m.rounds))
}

func startAsleep(t *testing.T, cmd *exec.Cmd) *tb.Program {
	t.Helper()
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	return target
}

var (
	jstackThread = regexp.MustCompile(`^".* nid=(\w+) `)
	// A frame is as in "at a.B$$Lambda/0x1.c(module@1/B.java:2)".
	jstackFrame = regexp.MustCompile(`^\tat ([^/(]+)(?:/\w+)?(\.[^.(]+)\((?:.*/)?(.*)\)`)
)

// jstack returns the frames of each thread, by its id.
func jstack(t *testing.T, jdk tb.JDK, target *tb.Program) map[int][]string {
	t.Helper()
	stacks := map[int][]string{}
	tid := 0
	for line := range strings.Lines(tb.Finish(t, exec.Command(jdk.Tool("jstack"), "-J-Dfile.encoding=UTF-8", "-l", target.ID())).OK(t)) {
		if m := jstackThread.FindStringSubmatch(line); m != nil {
			id, err := strconv.ParseInt(m[1], 0, 32)
			tb.Check(t, err)
			tid = int(id)
		}
		if m := jstackFrame.FindStringSubmatch(line); m != nil {
			stacks[tid] = append(stacks[tid], asText(m[1]+m[2], m[3]))
		}
	}
	return stacks
}

// beyondASCII matches what jstack's versions each print in their own way.
var beyondASCII = regexp.MustCompile(`Frames\.gr.*`)

func asText(function, place string) string {
	if !strings.Contains(place, ":") {
		place = "no line"
	}
	return beyondASCII.ReplaceAllString(function, "Frames.gr") + " " + place
}

func asJstack(thread *stack.Thread) []string {
	var frames []string
	for _, f := range tb.JavaFrames(thread.Frames) {
		place := ""
		if f.Line > 0 {
			place = fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
		}
		frames = append(frames, asText(f.Function, place))
	}
	return frames
}

// wantAsJstack fails unless all threads of a dump are whole, and have the frames that jstack gave.
func wantAsJstack(t *testing.T, p *stack.Process, want map[int][]string) {
	t.Helper()
	compared := 0
	for _, thread := range p.Threads {
		got := asJstack(thread)
		if !slices.Equal(got, want[thread.TID]) || thread.End != stack.Complete {
			t.Fatalf("%s ends %s with\n%.2000s\nand should have\n%.2000s", thread.Name, thread.End, strings.Join(got, "\n"), strings.Join(want[thread.TID], "\n"))
		}
		compared += min(len(got), 1)
	}
	if compared <= len(blockedWays) {
		t.Fatalf("only %d threads have Java frames: %q", compared, p.Notes)
	}
}

// threadIn returns the thread that is in a function.
func threadIn(t *testing.T, p *stack.Process, function string) (*stack.Thread, stack.Frame) {
	t.Helper()
	for _, thread := range p.Threads {
		if i := slices.Index(tb.Functions(thread.Frames), function); i >= 0 {
			return thread, thread.Frames[i]
		}
	}
	t.Fatalf("no thread is in %s", function)
	return nil, stack.Frame{}
}

func TestFramesAndLinesAreThoseOfJstack(t *testing.T) {
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		for _, m := range []mode{interpreted, byC1, byC2} {
			t.Run(m.name, func(t *testing.T) {
				target := m.start(t, jdk)
				p := tb.Dump(t, "--no-lines", target.ID())
				wantAsJstack(t, p, jstack(t, jdk, target))

				_, inner := threadIn(t, p, "Frames.inner")
				if inner.Inlined != (m.rounds != "0") || inner.File != "Frames.java" || inner.Line != tb.Line(t, framesFixture, "inner calls") {
					t.Errorf("got %+v", inner)
				}
				threadIn(t, p, "Frames.größe𝒳")
				// The VM's own frames lie between those of Java.
				initialiser, _ := threadIn(t, p, "Frames$Slow.<clinit>")
				tb.WantWhole(t, initialiser, "Frames$Slow.<clinit>", "[call_stub]", "JavaCalls::call_helper")
			})
		}
	})
}

func TestEveryWayToReadGivesTheSameFrames(t *testing.T) {
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		target := byC2.start(t, jdk, "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+PreserveFramePointer")
		want := jstack(t, jdk, target)
		// Its attach listener has started by now, and must come to rest.
		tb.AwaitAsleep(t, target.PID, 0)
		for _, stop := range []string{"all", "none"} {
			wantAsJstack(t, tb.Dump(t, "--no-lines", "--stop", stop, target.ID()), want)
		}
		// Where the native walk ends early, the VM's records still lead to all of Java's frames.
		for _, thread := range tb.Dump(t, "--no-lines", "--unwind", "cfi", target.ID()).Threads {
			if got := asJstack(thread); !slices.Equal(got, want[thread.TID]) {
				t.Errorf("by tables alone, %s has %q", thread.Name, got)
			}
		}

		tb.Check(t, syscall.Kill(target.PID, syscall.SIGSTOP))
		tb.Eventually(t, "it has stopped", func() bool { return tb.States(target.PID)[target.PID] == 'T' })
		wantAsJstack(t, tb.Dump(t, "--no-lines", target.ID()), want)
	})
}

func TestTextAndNative(t *testing.T) {
	t.Parallel()
	target := byC2.start(t, tb.FindJDK(t, tb.SystemJDK))
	result := tb.Run(t, "--no-lines", target.ID())
	tb.WantText(t, result.OK(t),
		fmt.Sprintf(" in Frames.middle (java, inlined) at Frames.java:%d\n", tb.Line(t, framesFixture, "middle calls")),
		" in java.lang.Thread.sleep (java) at java/lang/Thread.java\n",
	)
	if strings.Contains(result.Stderr, "generated code") {
		t.Error(result.Stderr)
	}
	if text := tb.Run(t, "--no-lines", "--native", target.ID()).OK(t); strings.Contains(text, "(java") || !strings.Contains(text, "JVM_Sleep") {
		t.Error(text)
	}
}
