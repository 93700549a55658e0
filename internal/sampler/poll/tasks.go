package poll

import (
	"context"

	"gostack/internal/profile"
	"gostack/internal/runtimes"
	"gostack/internal/sampler/recorder"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// A taskKey is what the tasks of one sample have in common.
type taskKey struct {
	kind          *runtimes.TaskKind
	trace         *trace.Trace
	state, labels string
}

// mostIDs bounds the goroutines of one sample that are followed one by one.
const mostIDs = 256

// sampleTasks adds the goroutines and other tasks that this tick's threads do not show.
func (p *process) sampleTasks(ctx context.Context) {
	s := p.poller
	// Tasks are read less often than threads, so a reading stands for all the time since the last.
	weight := s.tick.Weight
	if p.tasksCovered != 0 {
		weight = s.clock.covered - p.tasksCovered
	}
	p.tasksCovered = s.clock.covered
	if !p.image.HasTasks() {
		return
	}

	onThread := map[runtimes.TaskID]bool{}
	for _, t := range p.threads {
		if t.standing {
			onThread[t.task] = true
		}
	}
	index := map[taskKey]int{}
	p.image.Tasks(ctx, func(task runtimes.Task) {
		if onThread[task.TaskID] || !p.chosen(&task) {
			return
		}
		key := taskKey{kind: task.Kind, trace: task.Trace, state: task.State, labels: profile.LabelKey(task.Labels)}
		i, seen := index[key]
		if !seen {
			i = len(s.tick.Taken)
			index[key] = i
			s.tick.Taken = append(s.tick.Taken, recorder.Sample{
				Sample: stack.Sample{State: task.State, Labels: task.Labels, Weight: weight},
				Of:     recorder.ThreadID{PID: p.PID}, Kind: task.Kind, Trace: task.Trace,
			})
		}
		sample := &s.tick.Taken[i]
		sample.Goroutines++
		if s.Clues && task.Kind.Native() && len(sample.Clues.IDs) < mostIDs {
			sample.Clues.IDs = append(sample.Clues.IDs, task.ID)
		}
	})
}

// chosen reports whether --thread keeps a task. As in a dump, it keeps those of its threads.
func (p *process) chosen(task *runtimes.Task) bool {
	if p.poller.session.Select == nil {
		return true
	}
	t := p.byTID[task.TID]
	return t != nil && t.standing
}
