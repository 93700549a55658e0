package waits

import (
	"slices"

	"gostack/stack"
)

const (
	// mostExamined bounds the members of a set that are looked at, and so its cost.
	mostExamined = 512
	// namedInLine is how many members of a poll set are described for every
	// look, since the line of the wait itself names them.
	namedInLine = 3
	// mostGroups bounds the groups of connections. Any more are taken as one.
	mostGroups = 4
)

// listSets adds to the waits of event loops what they watch. Only a dump does
// so, since a set costs too much for each tick of a profile.
func (a *Analysis) listSets(p *Process) {
	if a.kernel == nil {
		return
	}
	// The threads of a pool often share one set.
	known := map[int]stack.Resource{}
	for _, t := range p.Threads {
		w := t.wait
		switch {
		case w == nil || a.ctx.Err() != nil:
		case w.Kind == stack.WaitEpoll && w.Descriptor != nil:
			w.Resource = remember(known, *w.Descriptor, func() stack.Resource {
				set := w.Resource
				lister{Analysis: a, pid: p.PID, tid: t.TID}.listEpoll(&set)
				return set
			})
		case w.Kind == stack.WaitPoll:
			lister{Analysis: a, pid: p.PID, tid: t.TID}.list(&w.Resource, w.polled)
		}
	}
}

// A lister lists one set of a thread.
type lister struct {
	*Analysis
	pid, tid int
	// nested is set for a set that is a member of another. Its own are not followed.
	nested bool
}

// A member is a descriptor in a set.
type member struct {
	stack.Wait
	descriptor Descriptor
	// shared is the pipe, or the other end of the Unix socket, whose openers are its holders.
	shared File
	// listed is set once it is chosen to be shown, and complete if it has its holders.
	listed, complete bool
}

func (l lister) listEpoll(set *stack.Resource) {
	polled, crowded := l.kernel.Watched(Descriptor{l.pid, l.tid, *set.Descriptor})
	set.Crowded = crowded
	l.list(set, polled)
}

// list chooses some members of a set, and describes them. Those that the set
// has already are the first, and stay.
func (l lister) list(set *stack.Resource, polled []Polled) {
	members := make([]member, min(len(polled), mostExamined))
	for i := range members {
		m := &members[i]
		m.descriptor = Descriptor{l.pid, l.tid, polled[i].FD}
		if i < len(set.Watching) {
			m.Wait = set.Watching[i]
			m.listed = true
			m.complete = true
		} else {
			l.identify(m, polled[i].Inode)
		}
	}
	choose(members)

	set.Watching = nil
	for i := range members {
		if m := &members[i]; m.listed {
			l.detail(m)
			set.Watching = append(set.Watching, m.Wait)
		}
	}
	set.Unlisted = len(polled) - len(set.Watching)
}

// identify says what a member is, as far as grouping needs that.
func (l lister) identify(m *member, inode uint64) {
	f := l.kernel.File(m.descriptor)
	// A file stays in an epoll set while any descriptor has it open, so its
	// number may be another file's by now.
	if inode != 0 && f.Inode != 0 && f.Inode != inode {
		f = File{}
	}
	switch f.Kind {
	case NamedFile:
		m.Resource = stack.Resource{Kind: stack.WaitFile, Path: f.Name}
	case SocketFile:
		m.Resource, m.shared = l.kernel.Socket(m.descriptor, f)
	case PipeFile:
		m.Resource = stack.Resource{Kind: stack.WaitPipe, Inode: f.Inode}
		m.shared = f
	default:
		m.Resource = stack.Resource{Kind: stack.WaitDescriptor, Type: f.Name}
	}
	m.Descriptor = new(m.descriptor.FD)
}

// detail adds what is worth its cost only for a member that is shown.
func (l lister) detail(m *member) {
	switch {
	case m.Type == stack.TimerDescriptor:
		info := l.facts.info(m.descriptor)
		m.RemainingNS = info.Remaining.Nanoseconds()
		m.IntervalNS = info.Interval.Nanoseconds()
	case m.Type == stack.ProcessDescriptor:
		if pid := l.facts.info(m.descriptor).Process; pid > 0 {
			m.Holders = l.parties([]int{pid})
		}
	case m.Type == stack.EpollDescriptor && !l.nested:
		l.nested = true
		l.listEpoll(&m.Resource)
	case m.complete:
	case m.shared.Kind == SocketFile:
		m.Holders = l.otherEnd(m.shared, func(Opener) bool { return true })
	// Some loops ask for every event, so only the descriptor shows which end it is.
	case m.shared.Kind == PipeFile && l.facts.info(m.descriptor).WriteOnly:
		m.Kind = stack.WaitPipeRoom
		m.Holders = l.otherEnd(m.shared, func(o Opener) bool { return o.Reads })
	case m.shared.Kind == PipeFile:
		m.Kind = stack.WaitPipeData
		m.Holders = l.otherEnd(m.shared, func(o Opener) bool { return o.Writes })
	}
}

// otherEnd returns the processes at the other end of a pipe or a socket. That is
// mostly the process itself or a relative, which spares a search of the host.
func (l lister) otherEnd(f File, counts func(Opener) bool) []stack.Party {
	openers := l.kernel.OwnOpeners(l.pid, f)
	if !slices.ContainsFunc(openers, counts) {
		openers = l.kernel.RelatedOpeners(l.pid, f)
	}
	if !slices.ContainsFunc(openers, counts) {
		openers = l.facts.openers(l.pid, f)
	}
	return l.parties(openingProcesses(openers, counts))
}

// A likeness is what the members of a group have in common.
type likeness struct {
	kind      stack.WaitKind
	listening bool
	// queued sets apart the connections that are behind.
	queued bool
	// detail is the common end of connections, or the type of other descriptors.
	detail string
}

// quota returns how many members of a group are listed.
func (k likeness) quota() int {
	switch {
	case k.listening:
		return 8
	case k.kind == stack.WaitPipe, k.queued, k.detail == stack.ProcessDescriptor:
		return 4
	case k.kind == stack.WaitSocket, k.detail == stack.TimerDescriptor, k.detail == stack.EpollDescriptor:
		return 2
	}
	return 1
}

// choose lists the first members of each group. The last of those counts the others.
func choose(members []member) {
	locals := map[string]int{}
	for i := range members {
		locals[members[i].Local]++
	}
	listed := map[likeness][]*member{}
	groups := 0
	for i := range members {
		m := &members[i]
		key, open := likenessOf(m, locals)
		if open && listed[key] == nil {
			groups++
			if groups > mostGroups {
				key.detail = ""
			}
		}
		if group := listed[key]; m.listed || len(group) < key.quota() {
			m.listed = true
			listed[key] = append(group, m)
		} else {
			group[len(group)-1].Alike++
		}
	}
}

// likenessOf returns a member's group, given how many members have each local
// address. open is set if there is no end to the number of such groups.
func likenessOf(m *member, locals map[string]int) (key likeness, open bool) {
	switch {
	case m.Kind == stack.WaitPipe, m.Kind == stack.WaitPipeData, m.Kind == stack.WaitPipeRoom:
		return likeness{kind: stack.WaitPipe}, false
	case m.Kind != stack.WaitSocket:
		// The kernel has only a few types of descriptor.
		return likeness{kind: m.Kind, detail: m.Type}, false
	case m.Listening:
		return likeness{kind: m.Kind, listening: true}, false
	case m.Unread > 0 || m.Unsent > 0:
		return likeness{kind: m.Kind, queued: true}, false
	case m.Remote == "":
		return likeness{kind: m.Kind, detail: m.Protocol + " " + m.Path}, true
	case locals[m.Local] > 1:
		// These were accepted on one port. Any others go by where they lead.
		return likeness{kind: m.Kind, detail: m.Local}, true
	}
	return likeness{kind: m.Kind, detail: m.Remote}, true
}
