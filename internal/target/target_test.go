package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/source/replay"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

const code = replay.FakeCode

// A toy is a runtime, and its own reading of every thread that it knows.
type toy struct {
	runtimes.Absent
	// unknown makes it know no thread until it has noticed one.
	unknown bool
	guide   walk.Guide
	calls   func(steps []walk.Step) []trace.Call
	thread  runtimes.Thread
	holds   int
}

func (y *toy) Hold(*source.Thread) runtimes.Reading {
	y.holds++
	if y.unknown {
		return nil
	}
	return y
}

func (y *toy) Notice(int, *trace.Trace) bool {
	y.unknown = false
	return true
}

func (y *toy) NameCode(addr uint64) string { return fmt.Sprintf("jit%x", (addr-code)>>4) }

func (y *toy) Lead(start *walk.Start) { start.Guide = y.guide }

func (y *toy) Calls(steps []walk.Step) []trace.Call {
	if y.calls == nil {
		return nil
	}
	return y.calls(steps)
}

func (y *toy) Finish(*trace.Trace) runtimes.Thread { return y.thread }

type outcome struct {
	threads  []*Thread
	names    string
	warnings []string
}

// captureOne captures an image of one thread, and names the last stack that it gave.
func captureOne(t *testing.T, image source.Image, toys ...*toy) outcome {
	t.Helper()
	var got outcome
	var options Options
	for _, y := range toys {
		options.Runtimes = append(options.Runtimes, func(runtimes.Process) runtimes.Runtime { return y })
	}
	session := NewSession(options, func(message string) { got.warnings = append(got.warnings, message) })
	attached, err := session.Attach(image)
	if err == nil {
		err = attached.Capture(context.Background(), Round{Thread: func(thread *Thread) { got.threads = append(got.threads, thread) }})
	}
	if err != nil || len(got.threads) == 0 {
		t.Fatalf("no thread was captured: %v", err)
	}
	var names []string
	for _, frame := range session.Frames(got.last().Trace, nil) {
		names = append(names, frame.Function)
	}
	got.names = strings.Join(names, " ")
	return got
}

func (o outcome) last() *Thread { return o.threads[len(o.threads)-1] }

func threeFrames() *replay.Recording {
	process := replay.Fake()
	process.AddThread(1, "main", code+0x18, code+0x28, code+0x38)
	return process
}

func TestARuntimesCallsReplaceTheGeneratedCodeThatRunsThem(t *testing.T) {
	y := &toy{calls: func(steps []walk.Step) []trace.Call {
		return []trace.Call{
			{Language: "toy", Function: "inlined", Inlined: true, Address: steps[1].SP},
			{Language: "toy", Function: "compiled", Address: steps[1].SP},
		}
	}}
	if got := captureOne(t, threeFrames().Image(), y); got.names != "jit1 inlined compiled jit3" {
		t.Fatalf("the frames are %q", got.names)
	}
}

func TestEachGuideIsAskedUntilOneOwnsTheCode(t *testing.T) {
	process := threeFrames()
	delete(process.Threads[0].Regs, arch.AMD64.FP)
	stranger := &toy{guide: func(regs *arch.Regs, _ bool, _ walk.Memory) walk.Crossing {
		*regs = arch.Regs{}
		return walk.NotMine
	}}
	owner := &toy{guide: func(regs *arch.Regs, _ bool, mem walk.Memory) walk.Crossing {
		callerSP := regs.Value(arch.AMD64.SP) + replay.FakeFrameSize
		pc, _ := mem.Word(callerSP - 8)
		if pc == 0 {
			return walk.Outermost
		}
		regs.Set(arch.AMD64.SP, callerSP)
		regs.Set(arch.AMD64.PC, pc)
		return walk.CallerFrame
	}}
	got := captureOne(t, process.Image(), stranger, owner)
	if walked := got.last().Trace; got.names != "jit1 jit2 jit3" || walked.End != stack.Complete || walked.Places[1].FoundBy != stack.ByRuntime {
		t.Fatalf("the frames are %q, and the trace is %+v", got.names, walked)
	}
}

func TestAThreadIsCapturedAgainOnceItsRuntimeKnowsIt(t *testing.T) {
	y := &toy{unknown: true, thread: runtimes.Thread{Name: "MainThread"}}
	got := captureOne(t, threeFrames().Image(), y)
	if y.holds != 2 || got.last().Runtime.Name != "MainThread" {
		t.Fatalf("after %d captures the runtime says %+v", y.holds, got.last().Runtime)
	}
}

func TestARuntimeCannotHaveAThreadCapturedForEver(t *testing.T) {
	y := &toy{thread: runtimes.Thread{Again: true}}
	captureOne(t, threeFrames().Image(), y)
	if y.holds != maxAttempts+1 {
		t.Fatalf("the thread was captured %d times", y.holds)
	}
}

func TestABugInARuntimeCostsOnlyItsOwnFrames(t *testing.T) {
	y := &toy{calls: func([]walk.Step) []trace.Call { panic("oops") }}
	got := captureOne(t, threeFrames().Image(), y)
	if got.names != "jit1 jit2 jit3" || len(got.warnings) != 1 || !strings.Contains(got.warnings[0], "a bug in gostack") {
		t.Fatalf("the frames are %q, with the warnings %q", got.names, got.warnings)
	}
}

func deepStack(frames int) *replay.Recording {
	process := replay.Fake()
	process.AddThread(1, "main", slices.Repeat([]uint64{code + 0x18}, frames)...)
	return process
}

func TestADeepStackIsCapturedAgainWithMore(t *testing.T) {
	const frames = 3000
	got := captureOne(t, deepStack(frames).Image())
	if walked := got.last().Trace; len(got.threads) < 2 || len(walked.Places) != frames || walked.End != stack.Complete {
		t.Fatalf("after %d captures there are %d frames, ending %s", len(got.threads), len(walked.Places), walked.End)
	}
}

// fleeting threads exit after their first capture.
type fleeting struct{ source.Threads }

func (f fleeting) Capture(ctx context.Context, plan *source.Plan) error {
	once := *plan
	once.Visit = func(t *source.Thread) bool {
		if t.Attempt > 0 {
			t.Capture = stack.CaptureNone
			t.Gone = true
		}
		return plan.Visit(t)
	}
	return f.Threads.Capture(ctx, &once)
}

func TestTheFirstCaptureStandsIfTheSecondGivesNothing(t *testing.T) {
	image := deepStack(3000).Image()
	image.Threads = fleeting{image.Threads}
	got := captureOne(t, image)
	if last := got.last(); last.Gone || len(last.Trace.Places) < 100 || last.Trace.End != stack.Unreadable {
		t.Fatalf("the thread has %d frames, ending %s; gone: %v", len(last.Trace.Places), last.Trace.End, last.Gone)
	}
}

// fakeKernel counts the images that are open.
type fakeKernel struct {
	source.Kernel
	started uint64
	open    *int
}

func (k fakeKernel) Proc() procfs.Process {
	return procfs.Process{Stat: procfs.Stat{StartTime: k.started}}
}

func (k fakeKernel) Close() { *k.open-- }

func TestWorkStartsAgainAfterAnExecve(t *testing.T) {
	tests := map[string]struct {
		execs   int
		reused  bool
		want    error
		started int
	}{
		"twice":                      {execs: 2, started: 3},
		"for ever":                   {execs: 1000, want: source.ErrReplaced, started: maxImages},
		"but the id has been reused": {execs: 1, reused: true, want: source.ErrGone, started: 1},
	}
	for name, test := range tests {
		open := 0
		images := map[*Target]bool{}
		process := NewSession(Options{}, nil).Follow(1, func(int) (source.Image, error) {
			open++
			image := threeFrames().Image()
			kernel := fakeKernel{started: 50, open: &open}
			if test.reused {
				kernel.started += uint64(len(images))
			}
			image.Kernel = kernel
			return image, nil
		})
		err := process.Do(context.Background(), func(image *Target) error {
			images[image] = true
			if len(images) <= test.execs {
				return source.ErrReplaced
			}
			return nil
		})
		process.Close()
		if !errors.Is(err, test.want) || len(images) != test.started || open != 0 {
			t.Errorf("%s: got %v after %d images, of which %d are still open", name, err, len(images), open)
		}
	}
}
