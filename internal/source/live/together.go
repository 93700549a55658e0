package live

import (
	"context"
	"slices"

	"gostack/internal/source"
	"gostack/ptrace"
	"gostack/stack"
)

// captureTogether is --stop all. If any stack needs a larger copy, all are
// captured again, so that they still show one instant.
func (p *Process) captureTogether(ctx context.Context, plan *source.Plan, tids []int) {
	g := &group{process: p, plan: plan, known: map[int]bool{}}
	g.add(tids)
	for again := true; again && ctx.Err() == nil; {
		ptrace.Run(g.capture)
		again = false
		for _, m := range g.members {
			if m.held != nil {
				m.reviewStop(m.held)
			}
			if !m.skipped && m.visit() {
				again = true
			}
		}
		for _, m := range g.members {
			m.looks = 0
			if again {
				m.settle()
			}
		}
	}
}

type group struct {
	process *Process
	plan    *source.Plan
	members []*member
	known   map[int]bool
}

type member struct {
	job
	held    *ptrace.Held
	skipped bool
	// inPlace is set for a thread to be read in place once the others stand still.
	inPlace bool
	runs    uint64
}

func (g *group) add(tids []int) {
	for _, tid := range tids {
		if !g.known[tid] {
			g.known[tid] = true
			g.members = append(g.members, &member{job: g.process.newJob(g.plan, tid, source.NewCopy(g.process.arch.Word))})
		}
	}
}

func (g *group) capture(t *ptrace.Tracer) {
	// Threads that are not stopped yet can start new ones.
	const maxRounds = 8
	for from, round := 0, 0; from < len(g.members); round++ {
		batch := g.members[from:]
		from = len(g.members)
		for _, m := range batch {
			m.begin(t)
		}
		for _, m := range batch {
			if m.held != nil && !m.readHeld(m.held) {
				m.inPlace = true
			}
		}
		if g.plan.TIDs == nil && round < maxRounds {
			tids, _ := g.process.TIDs()
			g.add(tids)
		}
	}
	for _, m := range g.members {
		if m.inPlace {
			m.readLate(t)
		}
	}
	if g.plan.Instant != nil {
		g.plan.Instant(standstill{group: g, tracer: t})
	}
	for _, m := range g.members {
		if m.Capture == stack.InPlace {
			if now, _ := g.process.Tasks.Schedstat(m.TID); now.Runs != m.runs {
				m.Note = m.obstacle.withClause("it ran while the others were held")
			}
		}
	}
	g.release()
}

func (g *group) release() {
	var slow []*member
	for _, m := range slices.Backward(g.members) {
		switch {
		case m.held == nil:
		case m.held.SlowToRelease():
			slow = append(slow, m)
		default:
			m.release(m.held)
		}
	}
	for _, m := range slow {
		m.release(m.held)
	}
}

func (m *member) begin(t *ptrace.Tracer) {
	m.held = nil
	m.skipped = false
	m.inPlace = false
	switch m.look() {
	case skip:
		m.skipped = true
	case giveUp:
	case stop:
		m.held = m.interrupt(t)
		m.inPlace = m.held == nil
	case readInPlace:
		m.inPlace = true
	}
	if m.inPlace {
		before, _ := m.process.Tasks.Schedstat(m.TID)
		m.runs = before.Runs
	}
}

// readLate reads a thread that was not stopped with the others. If it has
// woken since, it can be stopped after all.
func (m *member) readLate(t *ptrace.Tracer) {
	// Every look here is at the cost of the threads that are held.
	const looks = 12
	for m.looks < looks {
		switch way := m.look(); {
		case way == skip || way == giveUp:
			return
		case way == stop && m.held == nil:
			m.held = m.interrupt(t)
			if m.held != nil && m.readHeld(m.held) {
				return
			}
		case m.readInPlace():
			return
		}
	}
	m.abandon()
}
