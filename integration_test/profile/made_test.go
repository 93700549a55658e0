package profile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A madeProfile is a saved profile that a test writes.
type madeProfile struct {
	strings.Builder
	locations     map[string]int
	stacks, ticks int
}

// madeHeader is that of a wall profile at 100 Hz, which starts at ten in the morning.
func madeHeader() *stack.Header {
	return &stack.Header{Host: "here", Time: time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC), Mode: stack.Wall, Rate: 100}
}

func makeProfile(process string, threads ...string) *madeProfile {
	return makeProfileWith(madeHeader(), process, threads...)
}

func makeProfileWith(header *stack.Header, process string, threads ...string) *madeProfile {
	m := &madeProfile{locations: map[string]int{}}
	m.add(stack.Record{Version: 1, Profile: header})
	m.add(stack.Record{Process: &stack.Program{ID: 1, PID: 10, Name: process}})
	for i, name := range threads {
		m.add(stack.Record{Thread: &stack.Track{ID: i + 1, Process: 1, TID: 10 + i, Name: name}})
	}
	return m
}

func (m *madeProfile) add(r stack.Record) { _ = json.NewEncoder(m).Encode(r) }

// sample defines a stack, outermost function first, and returns a sample of it.
func (m *madeProfile) sample(thread int, state string, functions ...string) stack.Sample {
	var ids []int
	for _, name := range functions {
		if m.locations[name] == 0 {
			m.locations[name] = len(m.locations) + 1
			m.add(stack.Record{Location: &stack.Location{ID: m.locations[name], Frames: []stack.Frame{{Function: name}}}})
		}
		ids = append([]int{m.locations[name]}, ids...)
	}
	m.stacks++
	m.add(stack.Record{Stack: &stack.Path{ID: m.stacks, Locations: ids, End: stack.Complete}})
	return stack.Sample{Thread: thread, Stack: m.stacks, State: state}
}

func (m *madeProfile) tick(times int, samples ...stack.Sample) {
	for range times {
		m.add(stack.Record{Tick: &stack.Tick{AtUS: int64(m.ticks) * 10000, Weight: 1, Samples: samples}})
		m.ticks++
	}
}

func (m *madeProfile) save(t *testing.T) string {
	t.Helper()
	ticks := int64(m.ticks)
	m.add(stack.Record{End: &stack.Summary{DurationUS: ticks * 10000, Wanted: ticks, Taken: ticks}})
	path := filepath.Join(tb.TempDir(t), "made.jsonl")
	tb.Check(t, os.WriteFile(path, []byte(m.String()), 0o644))
	return path
}

func (m *madeProfile) page(t *testing.T) string {
	t.Helper()
	path := m.save(t)
	tb.Run(t, "report", path, "-o", path+".html").OK(t)
	return path + ".html"
}
