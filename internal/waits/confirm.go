package waits

import (
	"slices"
	"time"

	"gostack/stack"
)

const (
	// settleTime is how long a thread that our stop woke gets to sleep again.
	settleTime = 2 * time.Second
	// settleRun is more processor time than that takes.
	settleRun = 2 * time.Millisecond
)

// An outcome is the result of one second look. A later one outweighs an earlier.
type outcome uint8

const (
	upheld outcome = iota
	// unsettled means that a thread ran, but so little that our stop may be why.
	unsettled
	refuted
)

// confirm takes a second look at some cases, and says of each whether all its
// claims held at one instant.
//
// The first look saw each thread at its own moment, so a busy program can show
// a cycle that never was. This one reads every wait again between two readings
// of the scheduler's counts. If no party has run in between, all the waits held
// at once. It looks at least once, and again while patience lasts.
func (a *Analysis) confirm(cases [][]*claim, patience time.Duration) []bool {
	confirmed := make([]bool, len(cases))
	var open []int
	for i := range cases {
		// A core is one instant already.
		confirmed[i] = a.kernel == nil
		if !confirmed[i] {
			open = append(open, i)
		}
	}
	first := map[*claim]Progress{}
	stop := time.Now().Add(patience)
	for len(open) > 0 && a.ctx.Err() == nil {
		claims := map[*claim]bool{}
		for _, i := range open {
			for _, c := range cases[i] {
				claims[c] = true
			}
		}
		outcomes := a.lookAgain(claims, first)
		open = slices.DeleteFunc(open, func(i int) bool {
			worst := upheld
			for _, c := range cases[i] {
				worst = max(worst, outcomes[c])
			}
			confirmed[i] = worst == upheld
			return worst != unsettled
		})
		if len(open) == 0 || !time.Now().Before(stop) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return confirmed
}

// lookAgain checks some claims. It keeps each thread's first progress in first.
func (a *Analysis) lookAgain(claims map[*claim]bool, first map[*claim]Progress) map[*claim]outcome {
	before := map[*claim]Progress{}
	for c := range claims {
		if c.scheduled() {
			before[c] = a.kernel.Progress(c.process.PID, c.thread.TID)
			remember(first, c, func() Progress { return before[c] })
		}
	}
	// Nothing that was read before the counts may be used. A mutex needs no index
	// of files, and keeping those spares the next process a search.
	a.facts = newFacts(a.kernel, a.processes)
	for c := range claims {
		if c.tids == nil && c.wait().Descriptor != nil {
			a.kernel.Forget()
			break
		}
	}
	outcomes := map[*claim]outcome{}
	for c := range claims {
		outcomes[c] = a.check(c)
	}
	for c, earlier := range before {
		now := a.kernel.Progress(c.process.PID, c.thread.TID)
		// A thread that was on a processor at the first reading can act and block
		// without another run. Only its time shows that.
		if now != earlier {
			outcomes[c] = max(outcomes[c], unsettled)
		}
		busy := outcomes[c] == unsettled && now.Time-first[c].Time > settleRun
		if busy || now.Runs == 0 {
			outcomes[c] = refuted
		}
	}
	return outcomes
}

// scheduled reports whether a claim needs the scheduler's word that its thread has not run.
func (c *claim) scheduled() bool {
	return c.thread != nil && (c.thread.Runtime == nil || !c.thread.Runtime.Polls)
}

func (a *Analysis) check(c *claim) outcome {
	p := c.process
	switch {
	case c.tids != nil:
		tids, err := p.Image.TIDs()
		return upheldIf(err == nil && slices.Equal(tids, c.tids))
	case c.task != nil:
		return upheldIf(c.task.Runtime.Unmoved() && c.borneOutBy(a.adopt(p, c.task.Runtime)))
	}
	now := *c.thread
	if c.scheduled() {
		look := a.kernel.Look(p.PID, now.TID, p.Image.Arch())
		if !look.Blocked {
			return unsettled
		}
		// The frames and registers are those of the first call.
		if look.Call.Name != now.Call.Name || look.Call.Args[0] != now.Call.Args[0] {
			return refuted
		}
		now.Call = look.Call
		now.Asleep = look.Asleep
	}
	if now.Runtime != nil && !now.Runtime.Unmoved() {
		return refuted
	}
	return upheldIf(c.borneOutBy(a.describe(p, &now)))
}

func upheldIf(holds bool) outcome {
	if holds {
		return upheld
	}
	return refuted
}

// borneOutBy reports whether a wait is still the one claimed, with no more doubt.
func (c *claim) borneOutBy(now *wait) bool {
	if now == nil || now.doubted() > c.doubt {
		return false
	}
	was := c.wait()
	sameResource := now.Kind == was.Kind && now.Address == was.Address && now.Inode == was.Inode && now.Path == was.Path
	return sameResource && now.ExitedHolder == was.ExitedHolder && slices.EqualFunc(now.Holders, was.Holders, func(a, b stack.Party) bool {
		return actorOf(a) == actorOf(b) && a.Probable == b.Probable
	})
}

// checkSelfHolders drops the holder of each thread that seems to wait for its
// own mutex, unless a second look agrees. The mutex was read after the thread
// was, so in a healthy program the thread has simply got it since.
func (a *Analysis) checkSelfHolders(p *Process, patience time.Duration) {
	var cases [][]*claim
	for _, t := range p.Threads {
		if t.Runtime != nil || t.wait == nil || len(t.wait.Holders) != 1 || t.wait.Holders[0].TID != t.TID {
			continue
		}
		cases = append(cases, []*claim{{process: p, thread: t, doubt: t.wait.doubted()}})
	}
	for i, confirmed := range a.confirm(cases, patience) {
		if !confirmed {
			w := cases[i][0].thread.wait
			w.Holders = nil
			w.exclusive = false
		}
	}
}
