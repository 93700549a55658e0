// Package waits says what a blocked thread waits on, and finds the waits that
// can never end. It reads /proc and memory, and stops no thread.
package waits

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/stack"
)

// A Process is a process whose waits can be described.
type Process struct {
	PID    int
	Name   string
	Source source.Source
	// Symbol names the variable at an address, or returns "". It may be nil.
	Symbol   func(addr uint64) (name string, offset uint64)
	Mappings source.Mappings
	Threads  []*Thread

	// live is nil for a core file.
	live    *live.Process
	inner   map[int]int // our ids of its threads, by the ids that it uses
	sockets *sockets
}

// A Thread is a thread as it was captured.
type Thread struct {
	TID int
	// Asleep is set for a thread in an ordinary, interruptible sleep.
	Asleep  bool
	Call    arch.Syscall
	Channel string
	SP      uint64
	// Functions are the symbols of its innermost frames, still mangled.
	Functions []string

	wait *wait
}

// in reports whether one of the thread's innermost functions has a part in its name.
func (t *Thread) in(parts ...string) bool {
	return slices.ContainsFunc(t.Functions, func(name string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	})
}

// Wait returns what the thread waits on, or nil, once its process is described.
func (t *Thread) Wait() *stack.Wait {
	if t.wait == nil {
		return nil
	}
	return &t.wait.Wait
}

// A wait is a stack.Wait with what a verdict needs.
type wait struct {
	stack.Wait
	// subject and link word it for a verdict: "mutex m" and "held by".
	subject, link string
	// exclusive is set when nothing but the holders can end the wait.
	exclusive bool
	// lost is the id of a holder that no longer exists.
	lost int
}

// held fills in a wait that only some parties can end.
func (a *Analysis) held(w *wait, self *Process, subject, link string, holders []stack.Party) {
	w.subject, w.link, w.Holders, w.exclusive = subject, link, holders, len(holders) > 0
	if w.Object = subject; len(holders) > 0 {
		w.Object += link + a.list(self, holders)
	}
}

// An Analysis describes the waits of the processes of one dump. It is not
// safe for concurrent use.
type Analysis struct {
	ctx       context.Context
	processes map[int]*Process
	order     []*Process
	files     *openFiles
	// borrowed has the processes outside the dump that a wait led to.
	borrowed []*live.Process
}

// New returns an empty analysis. It cuts its searches short when ctx ends.
func New(ctx context.Context) *Analysis { return &Analysis{ctx: ctx, processes: map[int]*Process{}} }

// Close releases the processes that the analysis opened itself.
func (a *Analysis) Close() {
	for _, p := range a.borrowed {
		p.Close()
	}
}

// Describe works out what each thread of a process waits on.
func (a *Analysis) Describe(p *Process) {
	p.live, _ = p.Source.(*live.Process)
	a.processes[p.PID], a.order = p, append(a.order, p)
	for _, t := range p.Threads {
		if a.ctx.Err() == nil {
			t.wait = a.describe(p, t)
		}
	}
}

func (a *Analysis) describe(p *Process, t *Thread) *wait {
	if t.Call.Name == "" && t.Channel == "" {
		return nil
	}
	w := &wait{Wait: stack.Wait{Syscall: t.Call.Name}}
	switch name := t.Call.Name; name {
	case "futex":
		a.futex(p, t, w)
	case "wait4", "waitpid", "waitid":
		a.child(p, t, w)
	case "flock", "fcntl":
		a.fileLock(p, t, w)
	default:
		if !p.timer(t, w) && !a.multiplexer(p, t, w) {
			a.descriptor(p, t, w)
		}
	}
	if w.Channel = t.Channel; w.Object == "" && w.Channel == "" && p.live != nil {
		w.Channel = p.live.Tasks.Channel(t.TID)
	}
	w.exclusive = w.exclusive && t.Asleep && !w.Timed
	return w
}

// outer returns our id of a thread of the process, or 0 if it has no such thread.
func (p *Process) outer(id int) int {
	if p.inner == nil {
		p.inner = map[int]int{}
		tids, _ := p.Source.TIDs()
		for _, tid := range tids {
			p.inner[p.Source.InnerID(tid)] = tid
		}
	}
	return p.inner[id]
}

// list words some parties as seen from a process.
func (a *Analysis) list(self *Process, parties []stack.Party) string {
	const most = 4
	var names []string
	for _, party := range parties[:min(len(parties), most)] {
		names = append(names, a.name(party, party.PID != self.PID))
	}
	if len(parties) > most {
		names = append(names, fmt.Sprintf("%d more", len(parties)-most))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

func (a *Analysis) name(party stack.Party, foreign bool) string {
	if party.TID != 0 && !foreign {
		return fmt.Sprintf("LWP %d", party.TID)
	}
	process := fmt.Sprintf("process %d \"%s\"", party.PID, a.processName(party.PID))
	if party.TID != 0 && party.TID != party.PID {
		return fmt.Sprintf("LWP %d of %s", party.TID, process)
	}
	return process
}
