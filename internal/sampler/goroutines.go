package sampler

import (
	"context"
	"fmt"

	"gostack/internal/profile"
	"gostack/internal/snapshot"
	"gostack/stack"
)

// golang is what is kept of a process's goroutines between readings.
type golang struct {
	track int
	// covered is the clock's count at the last reading.
	covered  int64
	failures int
}

// patientReadings is how often a runtime that is still starting gets another try
// before that is worth a note.
const patientReadings = 20

// sampleGoroutines adds the goroutines that this tick's threads do not show.
func (p *process) sampleGoroutines(ctx context.Context) {
	s, g := p.sampler, &p.golang
	weight := s.pending.tick.Weight
	if g.covered != 0 {
		weight = s.clock.covered - g.covered
	}
	if g.covered = s.clock.covered; !p.target.IsGo() {
		return
	}
	if !p.target.HasGoroutineView() {
		if g.failures++; g.failures == patientReadings {
			s.note(fmt.Sprintf("process %d: its Go runtime is not one that we can read, so only its threads are sampled", p.PID))
		}
		return
	}
	onThread := map[uint64]bool{}
	for _, t := range p.threads {
		if t.standing {
			onThread[t.goroutine] = true
		}
	}
	type key struct {
		trace         *snapshot.Trace
		state, labels string
	}
	index := map[key]int{}
	err := p.target.Goroutines(ctx, func(found snapshot.Goroutine) {
		// As in a dump, --thread keeps only the goroutines of its threads.
		if t := p.byTID[found.TID]; onThread[found.ID] || s.session.Select != nil && (t == nil || !t.standing) {
			return
		}
		if g.track == 0 {
			g.track = p.newTrack(stack.Track{Name: "goroutines", Goroutines: true})
		}
		k := key{found.Trace, found.State, profile.LabelKey(found.Labels)}
		i, seen := index[k]
		if !seen {
			i = len(s.pending.samples)
			index[k] = i
			s.pending.samples = append(s.pending.samples, sample{
				Sample: stack.Sample{Thread: g.track, State: found.State, Labels: found.Labels, Weight: weight}, trace: found.Trace,
			})
		}
		s.pending.samples[i].Goroutines++
	})
	if err != nil && g.failures < patientReadings {
		g.failures = patientReadings
		s.note(fmt.Sprintf("process %d: its goroutines cannot be read: %v", p.PID, err))
	}
}
