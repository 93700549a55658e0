package dump

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/source/replay"
	"gostack/internal/target"
	"gostack/internal/target/trace"
	"gostack/internal/waits"
	"gostack/output"
	"gostack/stack"
	"gostack/walk"
)

// toy is a whole language. Nothing outside this file knows of it.
type toy struct {
	runtimes.Absent
	process runtimes.Process
}

var toyTasks = &runtimes.TaskKind{Language: "toy"}

type toyThread struct{ name string }

func (y *toy) Hold(t *source.Thread) runtimes.Reading { return toyThread{t.Name} }

func (toyThread) Lead(*walk.Start) {}

func (t toyThread) Calls(steps []walk.Step) []trace.Call {
	return []trace.Call{{Language: "toy", Function: "run_" + t.name, File: "shop.toy", Line: 7, Address: steps[0].SP}}
}

func (t toyThread) Finish(*trace.Trace) runtimes.Thread {
	return runtimes.Thread{Name: "Toy-" + t.name}
}

func lock(addr stack.Address, holders ...stack.Party) *waits.RuntimeWait {
	resource := stack.Resource{Kind: stack.WaitLock, Type: "Latch", Address: addr}
	return &waits.RuntimeWait{Wait: stack.Wait{Resource: resource, Holders: holders}, Exclusive: true}
}

func (y *toy) WaitOf(tid int) runtimes.ThreadWait {
	if tid != 11 {
		return runtimes.ThreadWait{}
	}
	return runtimes.ThreadWait{Wait: lock(0xa0, stack.Party{Task: 1})}
}

func (y *toy) HasTasks() bool { return true }

func (y *toy) Tasks(_ context.Context, each func(runtimes.Task)) error {
	add := func(id uint64, name, function string, wait *waits.RuntimeWait) {
		found := trace.Walk{End: stack.Complete, Calls: [][]trace.Call{{{Language: "toy", Function: function, File: "shop.toy", Line: 20}}}}
		each(runtimes.Task{TaskID: runtimes.TaskID{Kind: toyTasks, ID: id}, Name: name, State: "awaiting", Trace: y.process.Share(&found), Wait: wait})
	}
	add(1, "login", "log_in", lock(0xb0, stack.Party{TID: 11}))
	add(3, "", "idle", lock(0xd0))
	add(2, "spare", "idle", lock(0xc0))
	return errors.New("some of its tasks are hidden")
}

func fakeProcess() *replay.Recording {
	process := replay.Fake()
	process.AddThread(10, "first", replay.FakeCode+0x18)
	process.AddThread(11, "second", replay.FakeCode+0x18)
	process.AddThread(12, "main", replay.FakeCode+0x18)
	return process
}

func dumpFake(ctx context.Context, image source.Image, options target.Options) (*stack.Snapshot, []Failure) {
	session := target.NewSession(options, func(string) {})
	return Image(ctx, session, image, stack.Process{PID: 12, Name: "shop"}, Request{Sample: gauges.Set{Thread: true}})
}

func TestANewRuntimeNeedsOnlyItsPlug(t *testing.T) {
	plug := func(p runtimes.Process) runtimes.Runtime { return &toy{process: p} }
	snapshot, failures := dumpFake(context.Background(), fakeProcess().Image(), target.Options{Runtimes: []runtimes.Plug{plug}})
	var text strings.Builder
	if err := output.Text(&text, snapshot, output.TextOptions{Group: true}); err != nil || len(failures) > 0 {
		t.Fatal(err, failures)
	}
	for _, want := range []string{
		"3 threads, 3 tasks",
		"some of its tasks are hidden",
		// The threads have the same native stack, and are still not grouped.
		"0x0000000000010018 in run_first (toy) at shop.toy:7",
		"0x0000000000010018 in run_second (toy) at shop.toy:7",
		`"Toy-main"`,
		"Task \"login\" [awaiting]:\n    waiting for Latch at 0xb0, held by LWP 11\n",
		"Tasks: 2 (\"spare\" and 3) [awaiting]:\n    waiting for 2 different objects, each a Latch\n",
		"in idle (toy) at shop.toy:20",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("want %q in:\n%s", want, &text)
		}
	}
	if len(snapshot.Deadlocks) != 1 || len(snapshot.Deadlocks[0].Parties) != 2 {
		t.Errorf("want one deadlock of a thread and a task in:\n%s", &text)
	}
}

func threadStates(p *stack.Process) map[int]string {
	states := map[int]string{}
	for _, t := range p.Threads {
		states[t.TID] = t.State
	}
	return states
}

func TestTheMainThreadComesFirstAndOthersKeepTheirNumbers(t *testing.T) {
	chosen := func(_ int, name string) bool { return name != "first" }
	snapshot, _ := dumpFake(context.Background(), fakeProcess().Image(), target.Options{Select: chosen})
	var got [][2]int
	for _, thread := range snapshot.Processes[0].Threads {
		got = append(got, [2]int{thread.Number, thread.TID})
	}
	if want := [][2]int{{1, 12}, {3, 11}}; !reflect.DeepEqual(got, want) {
		t.Fatalf("the numbers and ids are %v, want %v", got, want)
	}
}

func TestASelectionThatMatchesNothingIsAFailure(t *testing.T) {
	none := func(int, string) bool { return false }
	snapshot, failures := dumpFake(context.Background(), fakeProcess().Image(), target.Options{Select: none})
	if len(snapshot.Processes) != 0 || len(failures) != 1 || !errors.Is(failures[0].Err, ErrNoThreads) {
		t.Fatalf("got %d processes and the failures %v", len(snapshot.Processes), failures)
	}
}

// stuckThreads hang, as if in the kernel, once the first has been captured.
type stuckThreads struct {
	source.Threads
	stuck   func()
	release <-chan struct{}
}

func (s stuckThreads) Capture(ctx context.Context, plan *source.Plan) error {
	hanging := *plan
	hanging.Visit = func(t *source.Thread) bool {
		plan.Visit(t)
		s.stuck()
		<-s.release
		return false
	}
	return s.Threads.Capture(ctx, &hanging)
}

func TestTheDeadlineGivesWhatIsKnownThoughAStepIsStuck(t *testing.T) {
	ctx, passDeadline := context.WithCancel(context.Background())
	release := make(chan struct{})
	defer close(release)
	image := fakeProcess().Image()
	image.Threads = stuckThreads{Threads: image.Threads, stuck: passDeadline, release: release}

	snapshot, failures := dumpFake(ctx, image, target.Options{})
	if len(failures) > 0 {
		t.Fatal(failures)
	}
	p := snapshot.Processes[0]
	if want := map[int]string{10: "sleeping", 11: "unknown", 12: "unknown"}; !reflect.DeepEqual(threadStates(p), want) {
		t.Errorf("the threads are %v, want %v", threadStates(p), want)
	}
	if len(p.Notes) != 1 || !strings.Contains(p.Notes[0], "2 of its threads not captured") || len(snapshot.Notes) != 1 {
		t.Errorf("the notes are %q and %q", p.Notes, snapshot.Notes)
	}
}

func TestAGroupShowsItsCommonLabelsAndItsRangeOfWaits(t *testing.T) {
	kind := &runtimes.TaskKind{}
	var groups taskGroups
	add := func(id uint64, waited time.Duration, labels map[string]string) {
		groups.add(&runtimes.Task{TaskID: runtimes.TaskID{Kind: kind, ID: id}, TID: 5, Waited: waited, Labels: labels, Trace: trace.NotCaptured})
	}
	add(9, 0, map[string]string{"job": "sync"})
	add(4, 70*time.Second, map[string]string{"job": "sync", "user": "a"})
	add(6, 3500*time.Millisecond, map[string]string{"job": "sync", "user": "a"})

	session := target.NewSession(target.Options{}, nil)
	got, _ := groups.assemble(&namer{session: session, named: map[namedKey][]stack.Frame{}})
	want := &stack.Goroutine{
		IDs: []uint64{4, 6, 9}, MinWaitS: 3, MaxWaitS: 70, End: stack.NotCaptured, Frames: []stack.Frame{},
		Labels:     map[string]string{"job": "sync"},
		MoreLabels: []stack.LabelSet{{IDs: []uint64{4, 6}, Labels: map[string]string{"user": "a"}}},
	}
	if len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Fatalf("got %+v, want %+v", got[0], want)
	}
}
