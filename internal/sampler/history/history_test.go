package history_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"gostack/internal/profile"
	"gostack/internal/profile/saved"
	"gostack/internal/runtimes"
	"gostack/internal/sampler/history"
	"gostack/internal/sampler/recorder"
	"gostack/internal/target/trace"
	"gostack/output"
	"gostack/stack"
)

// namer names each place after its address.
type namer struct{}

func (namer) WaitForNames(context.Context) []string { return nil }
func (namer) Warn(string)                           {}
func (namer) Frames(walked *trace.Trace, _ *runtimes.TaskKind) []stack.Frame {
	pc := walked.Places[0].PC
	return []stack.Frame{{PC: stack.Address(pc), Function: fmt.Sprint("f", pc)}}
}

const rate = 100

// churn records a process in which thread 1 sleeps at address 1 for good, while
// each tick has a new thread with a new stack.
type churn struct {
	history  *history.History
	recorder *recorder.Recorder
	ticks    int
}

func newChurn(length time.Duration) *churn {
	c := &churn{history: history.New(length)}
	c.recorder = recorder.New(namer{}, &stack.Header{Mode: stack.Wall, Rate: rate, Time: time.Unix(0, 0)}, 0, c.history.Add)
	c.recorder.RenewFor(c.history)
	return c
}

func (c *churn) play(length time.Duration) {
	for range int(length.Seconds() * rate) {
		c.ticks++
		id := recorder.ThreadID{PID: 1, TID: c.ticks}
		tick := &recorder.Tick{Tick: stack.Tick{AtUS: int64(c.ticks) * 1e6 / rate, Weight: 1}}
		walked := &trace.Trace{Places: []trace.Place{{PC: uint64(c.ticks)}}, End: stack.Complete}
		tick.Taken = []recorder.Sample{{Sample: stack.Sample{State: "sleeping"}, Of: id, Trace: walked}}
		batch := &recorder.Batch{Events: []recorder.Event{tick}}
		if c.ticks > 1 {
			tick.Standing = []recorder.ThreadID{{PID: 1, TID: 1}}
			batch.Add(recorder.Exit{ThreadID: id})
		}
		c.recorder.Record([]*recorder.Batch{batch})
	}
}

func TestReplayIsAWholeProfileOfTheWindow(t *testing.T) {
	c := newChurn(5 * time.Second)
	c.play(20 * time.Second)
	var file bytes.Buffer
	incident := stack.Incident{Cause: stack.CauseSignal, AtUS: 19e6}
	c.history.Replay(17*time.Second+time.Millisecond, 20*time.Second, incident, func(r *stack.Record) { _ = output.Record(&file, r) })
	sum := profile.NewSum(false)
	if err := saved.Read("replay", &file, saved.Handler{Record: sum.Add, Warn: func(text string) { t.Error(text) }}); err != nil {
		t.Fatal(err)
	}
	p := sum.Profile()
	source := p.Sources[0]
	if source.Time.Unix() != 17 || source.DurationUS != 3e6 || source.Taken != 300 || source.Incident.AtUS != 2e6 {
		t.Fatalf("want 300 ticks in 3 s from 17 s on, with the incident after 2 s; got %+v", source)
	}
	for _, total := range p.Totals {
		tid := p.Threads[total.Thread-1].TID
		name := p.Locations[p.Stacks[total.Stack-1].Locations[0]-1].Frames[0].Function
		if sleeper := tid == 1; name != fmt.Sprint("f", tid) || sleeper && total.Count != 300 || !sleeper && (total.Count != 1 || tid <= 1700) {
			t.Fatalf("thread %d has %d samples in %s", tid, total.Count, name)
		}
	}
	if len(p.Totals) != 301 {
		t.Fatalf("want 301 threads; got %d", len(p.Totals))
	}
}

func TestMemoryDoesNotGrowWithTime(t *testing.T) {
	inUse := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	c := newChurn(30 * time.Second)
	c.play(time.Minute)
	early := inUse()
	c.play(9 * time.Minute)
	if late := inUse(); late > early+early/5 {
		t.Fatalf("%d bytes after one minute, and %d after ten", early, late)
	}
	runtime.KeepAlive(c)
}
