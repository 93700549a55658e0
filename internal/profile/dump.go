package profile

import (
	"fmt"
	"maps"
	"slices"

	"gostack/output"
	"gostack/stack"
)

// AddDump adds a dump, as a profile of one tick.
func (s *Sum) AddDump(d *stack.Snapshot) {
	s.Add(&stack.Record{Profile: &stack.Header{Host: d.Host, Time: d.Time, Mode: stack.Once, Tags: d.Tags}})
	for _, deadlock := range d.Deadlocks {
		s.note("deadlock: " + output.DeadlockSummary(d, &deadlock))
	}
	for _, deadlock := range d.LikelyDeadlocks {
		s.note("likely deadlock: " + output.DeadlockSummary(d, &deadlock))
	}
	for _, note := range d.Notes {
		s.note(note)
	}
	s.source.System = d.System
	// Only the page has a timeline, and only it has room for a summary.
	if s.timeline != nil {
		s.source.Overview = output.Summary(d)
	}
	for i, p := range d.Processes {
		s.addProcess(&stack.Program{PID: p.PID, Name: p.Name, Arch: p.Arch, Parent: p.Parent, Args: p.Args})
		s.addGauges(&stack.Gauges{Process: i + 1, Memory: p.Memory, Task: p.Task})
		s.source.LongestPauseUS = max(s.source.LongestPauseUS, p.LongestPauseUS)
		for _, note := range p.Notes {
			s.note(fmt.Sprintf("process %d: %s", p.PID, note))
		}
		for _, leak := range output.LeakSummaries(p) {
			s.note(fmt.Sprintf("leak in process %d: %s", p.PID, leak))
		}
		s.addStacks(i+1, p)
	}
}

// addStacks counts a goroutine that is on a thread once, as that thread.
func (s *Sum) addStacks(process int, p *stack.Process) {
	onThread := map[uint64]map[string]string{}
	for _, t := range p.Threads {
		if t.Goroutine != 0 {
			onThread[t.Goroutine] = nil
		}
	}
	if len(p.Goroutines) > 0 {
		track := s.addTrack(&stack.Track{Process: process, Name: "goroutines", Goroutines: true})
		for _, g := range p.Goroutines {
			sample := waitingSample(g.State, g.Wait, p.PID)
			id := s.catalog.Stack(g.Frames, p.Modules, g.End)
			for _, set := range labelSets(g) {
				var count int64
				for _, goroutine := range set.IDs {
					if _, found := onThread[goroutine]; found {
						onThread[goroutine] = set.Labels
					} else {
						count++
					}
				}
				sample.Labels = set.Labels
				if count > 0 {
					s.count(s.total(track, id, &sample), count)
				}
			}
		}
	}
	s.addTasks(process, p)
	for _, t := range p.Threads {
		track := s.addTrack(&stack.Track{Process: process, TID: t.TID, Name: t.Name})
		s.addGauges(&stack.Gauges{Thread: len(s.tracks), Sched: t.Sched, Counters: t.Counters})
		sample := waitingSample(t.State, t.Wait, p.PID)
		sample.Labels = onThread[t.Goroutine]
		s.count(s.total(track, s.catalog.Stack(slices.Concat(t.Kernel, t.Frames), p.Modules, t.End), &sample), 1)
	}
}

// waitingSample returns a sample with a state and a wait, which may be nil.
func waitingSample(state string, wait *stack.Wait, pid int) stack.Sample {
	if wait == nil {
		return stack.Sample{State: state}
	}
	return stack.Sample{State: state, Syscall: wait.Syscall, Wait: output.WaitObject(wait, pid)}
}

// addTasks leaves out a task that is on a thread, since that thread shows it.
func (s *Sum) addTasks(process int, p *stack.Process) {
	tracks := map[stack.Language]int{}
	for _, g := range p.Tasks {
		if g.TID != 0 {
			continue
		}
		if tracks[g.Language] == 0 {
			tracks[g.Language] = s.addTrack(&stack.Track{Process: process, Name: g.Language.TaskTrack(), Goroutines: true})
		}
		id := s.catalog.Stack(g.Frames, p.Modules, g.End)
		sample := waitingSample(g.State, g.Wait, p.PID)
		s.count(s.total(tracks[g.Language], id, &sample), int64(len(g.IDs)))
	}
}

// labelSets divides a group by the whole labels of its goroutines.
func labelSets(g *stack.Goroutine) []stack.LabelSet {
	var sets []stack.LabelSet
	special := map[uint64]bool{}
	for _, set := range g.MoreLabels {
		labels := map[string]string{}
		maps.Copy(labels, g.Labels)
		maps.Copy(labels, set.Labels)
		sets = append(sets, stack.LabelSet{IDs: set.IDs, Labels: labels})
		for _, id := range set.IDs {
			special[id] = true
		}
	}
	rest := slices.DeleteFunc(slices.Clone(g.IDs), func(id uint64) bool { return special[id] })
	return append(sets, stack.LabelSet{IDs: rest, Labels: g.Labels})
}
