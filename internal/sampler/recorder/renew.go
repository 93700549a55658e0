package recorder

import (
	"time"

	"gostack/internal/profile"
	"gostack/stack"
)

// A Follower gets the records of a profile that may never end, and keeps only
// the latest. Any record may refer to any earlier one, so it could drop none of
// them unless the recorder started afresh from time to time.
type Follower interface {
	// Generation is the time between two calls of Renew.
	Generation() time.Duration
	// Renew says that modules, locations and stacks are numbered from 1 again,
	// and that no later record refers to a process or track that is not living.
	Renew(Living)
}

// Living has the ids of the processes and tracks that have not ended.
type Living struct{ Processes, Tracks map[int]bool }

type renewal struct {
	follower Follower
	dueUS    int64
}

// RenewFor makes the recorder start afresh for a follower.
func (r *Recorder) RenewFor(f Follower) {
	r.renewal = &renewal{follower: f, dueUS: f.Generation().Microseconds()}
}

// renewAfter must follow a tick directly: a sample that waits for the next has an old id.
func (r *Recorder) renewAfter(tick *stack.Tick) {
	if r.renewal == nil || tick.AtUS < r.renewal.dueUS {
		return
	}
	r.renewal.dueUS = tick.AtUS + r.renewal.follower.Generation().Microseconds()
	r.catalog = profile.NewCatalog(r.emit)
	clear(r.stacks)
	clear(r.olderStacks)
	r.renewal.follower.Renew(r.tracks.living())
}

func (ts *tracks) living() Living {
	living := Living{Processes: map[int]bool{}, Tracks: map[int]bool{}}
	for _, p := range ts.processes {
		living.Processes[p.ID] = true
		for _, track := range p.threads {
			living.Tracks[track.id] = true
		}
		for _, id := range p.tasks {
			living.Tracks[id] = true
		}
	}
	return living
}
