package recorder

import (
	"gostack/internal/runtimes"
	"gostack/stack"
)

// tracks gives ids to processes and threads, and emits the record of each when
// there is first something to say of it. It forgets those that have ended.
type tracks struct {
	emit                   func(*stack.Record)
	processes              map[int]*process
	lastProcess, lastTrack int
}

// A process is one program of one process. Its ID is 0 until it is recorded.
type process struct {
	stack.Program
	threads map[int]namedTrack
	tasks   map[*runtimes.TaskKind]int
}

// A namedTrack is a thread's latest track. A thread gets a new one when it is renamed.
type namedTrack struct {
	id   int
	name string
}

func (ts *tracks) begin(program stack.Program) {
	program.ID = 0
	ts.processes[program.PID] = &process{Program: program, threads: map[int]namedTrack{}, tasks: map[*runtimes.TaskKind]int{}}
}

func (ts *tracks) end(id ThreadID) {
	if id.TID == 0 {
		delete(ts.processes, id.PID)
	} else if p := ts.processes[id.PID]; p != nil {
		delete(p.threads, id.TID)
	}
}

// process returns the process with an id. One that no Exec has described has only that id.
func (ts *tracks) process(pid int) *process {
	if ts.processes[pid] == nil {
		ts.begin(stack.Program{PID: pid})
	}
	return ts.processes[pid]
}

func (ts *tracks) processID(pid int) int {
	p := ts.process(pid)
	if p.ID == 0 {
		ts.lastProcess++
		p.ID = ts.lastProcess
		program := p.Program
		ts.emit(&stack.Record{Process: &program})
	}
	return p.ID
}

// of returns the track that a sample belongs to.
func (ts *tracks) of(s *Sample) int {
	p := ts.process(s.Of.PID)
	if s.Kind != nil {
		if p.tasks[s.Kind] == 0 {
			p.tasks[s.Kind] = ts.add(p, stack.Track{Name: s.Kind.Language.TaskTrack(), Goroutines: true})
		}
		return p.tasks[s.Kind]
	}
	track := p.threads[s.Of.TID]
	if track.id == 0 || track.name != s.Name {
		track = namedTrack{id: ts.add(p, stack.Track{TID: s.Of.TID, Name: s.Name}), name: s.Name}
		p.threads[s.Of.TID] = track
	}
	return track.id
}

// latest returns the track of a thread's latest sample, or 0 if it has none.
func (ts *tracks) latest(id ThreadID) int {
	if p := ts.processes[id.PID]; p != nil {
		return p.threads[id.TID].id
	}
	return 0
}

func (ts *tracks) add(p *process, track stack.Track) int {
	track.Process = ts.processID(p.PID)
	ts.lastTrack++
	track.ID = ts.lastTrack
	ts.emit(&stack.Record{Thread: &track})
	return track.ID
}
