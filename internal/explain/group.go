package explain

import (
	"hash/maphash"

	"gostack/stack"
)

// A Group is some actors of one program that are at one place and do the same
// there. It is one line of the summary.
type Group struct {
	// Actor is the first of them.
	*Actor
	// Wait is the first one's. For goroutines and tasks it is narrowed to what is
	// true of all, and counts no more objects than there are members.
	Wait *stack.Wait
	// Members counts the threads, goroutines or tasks, and Processes those they are in.
	Members, Processes int
	// Objects counts the different things that they wait for.
	Objects int
	// Peer is the address to which all their sockets are connected, if there is one.
	Peer string
	// Name is the name that all their threads have, if there is one.
	Name string
	// Depth is that of the deepest recursion among them, and DepthsDiffer is set unless all have it.
	Depth        int
	DepthsDiffer bool

	// common is Wait before its count of objects is bounded.
	common    *stack.Wait
	processes map[int]bool
	objects   map[objectKey]bool
}

type groupKey struct {
	// step keeps apart the actors at different depths of the chain.
	step                   int
	program, state, test   string
	goroutine, task        bool
	place, wrapper, caller placeKey
	creator                placeKey
	recursive              bool
	progress               stack.Progress
	syscall, waitType      string
	waitKind               stack.WaitKind
	timed                  bool
	loop                   Loop
	// lock is set for an object with a known holder, whose waiters have a line of their own.
	lock objectKey
	// peer is set for goroutines or tasks that all wait for one server, on sockets of their own.
	peer string
	// sharing is set for those that share a few objects. Which those are is not
	// known, so their number cannot be added to that of others.
	sharing *stack.Wait
}

// An objectKey is equal for waits on the same thing.
type objectKey struct {
	pid                        int
	address                    stack.Address
	inode                      uint64
	descriptor, id             int
	duration                   int64
	words, path, local, remote string
	holder                     stack.Party
	// members stands for those of a poll set or a select.
	members uint64
}

func objectOf(a *Actor) objectKey {
	w := a.Wait
	if w == nil {
		return objectKey{}
	}
	key := objectKey{address: w.Address, inode: w.Inode, id: w.ID, duration: w.DurationNS, path: w.Path, local: w.Local, remote: w.Remote}
	if w.Kind == "" {
		// An old saved dump has only the words.
		key.words = w.Object
	}
	if w.Descriptor != nil && w.Inode == 0 && w.Path == "" {
		key.descriptor = *w.Descriptor
		key.pid = a.Process.PID
	}
	if len(w.Watching)+len(w.Cases) > 0 {
		key.members = fingerprint(w.Watching) + fingerprint(w.Cases)
		key.pid = a.Process.PID
	}
	if w.Address != 0 {
		key.pid = a.Process.PID
	}
	if len(w.Holders) > 0 {
		key.holder = w.Holders[0]
	}
	return key
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint returns a number that tells sets of files or of channels apart.
func fingerprint(members []stack.Wait) (sum uint64) {
	for i := range members {
		sum += maphash.Comparable(fingerprintSeed, members[i].Inode+uint64(members[i].Address))
	}
	return sum
}

// peerOf returns the address at the other end of the one socket that is waited on, or "".
func peerOf(w *stack.Wait) string {
	switch {
	case w == nil:
		return ""
	case len(w.Watching) == 1:
		return w.Watching[0].Remote
	}
	return w.Remote
}

// Creator returns the user's go statement that started an actor with no frame of the user's, or nil.
func (a *Actor) Creator() *stack.Frame {
	if a.Goroutine == nil || a.Place.Origin == Own || a.Goroutine.CreatedBy == nil || !a.Goroutine.CreatedBy.Own {
		return nil
	}
	return a.Goroutine.CreatedBy
}

// waitsForLock reports whether an actor waits for a lock whose holder is known.
func (a *Actor) waitsForLock() bool {
	w := a.Wait
	return w != nil && (len(w.Holders) > 0 || w.ExitedHolder != 0) && (w.Address != 0 && w.Kind != stack.WaitExit || w.Kind == stack.WaitFileLock)
}

// HoldsItsLock reports whether an actor waits for a lock of which it is the holder.
func (a *Actor) HoldsItsLock() bool {
	if !a.waitsForLock() || len(a.Wait.Holders) != 1 || a.Count() != 1 {
		return false
	}
	holder := a.Wait.Holders[0]
	return holder.PID == a.Process.PID && (a.Thread != nil && holder.TID == a.Thread.TID ||
		a.Goroutine != nil && holder.Goroutine == a.IDs[0] || a.Task != nil && holder.Task == a.IDs[0])
}

// A grouping collects actors into groups, in the order of their first members.
type grouping struct {
	groups []*Group
	byKey  map[groupKey]*Group
}

func (gs *grouping) add(a *Actor, step int) {
	a.told = true
	key := groupKey{
		step: step, program: a.Process.Name, state: a.State, test: a.Test, loop: a.Loop,
		goroutine: a.Goroutine != nil, task: a.Task != nil,
		place: keyOf(a.Place.Frame), wrapper: keyOf(a.Place.Wrapper), caller: keyOf(a.Place.Caller),
		creator: keyOf(a.Creator()), recursive: a.Place.Depth > 0,
	}
	if a.Thread != nil && a.Thread.Watch != nil {
		key.progress = a.Thread.Watch.Progress
	}
	if w := a.Wait; w != nil {
		key.syscall = w.Syscall
		key.waitKind = w.Kind
		key.waitType = w.Type
		key.timed = w.Timed
		if w.Objects > 1 {
			key.peer = w.Remote
		}
		if w.Objects > 1 && w.Objects < a.Count() {
			key.sharing = w
		}
	}
	if a.waitsForLock() {
		key.lock = objectOf(a)
	}
	g := gs.byKey[key]
	if g == nil {
		g = newGroup(a)
		if gs.byKey == nil {
			gs.byKey = map[groupKey]*Group{}
		}
		gs.byKey[key] = g
		gs.groups = append(gs.groups, g)
	}
	g.add(a)
}

func newGroup(first *Actor) *Group {
	return &Group{
		Actor: first, Peer: peerOf(first.Wait), Name: threadName(first), Depth: first.Place.Depth,
		common: first.Wait, processes: map[int]bool{}, objects: map[objectKey]bool{},
	}
}

// alone returns the group of one actor.
func alone(a *Actor) *Group {
	a.told = true
	g := newGroup(a)
	g.add(a)
	return g
}

func (g *Group) add(a *Actor) {
	g.Members += a.Count()
	g.processes[a.Process.PID] = true
	g.Processes = len(g.processes)
	if peerOf(a.Wait) != g.Peer {
		g.Peer = ""
	}
	if threadName(a) != g.Name {
		g.Name = ""
	}
	g.DepthsDiffer = g.DepthsDiffer || a.Place.Depth != g.Depth
	g.Depth = max(g.Depth, a.Place.Depth)
	switch object := objectOf(a); {
	case a.Wait != nil && a.Wait.Objects > 1:
		g.Objects = min(g.Objects+a.Wait.Objects, g.Members)
	case !g.objects[object]:
		g.objects[object] = true
		g.Objects++
	}
	if a != g.Actor && a.Thread == nil && a.Wait != nil && a.Wait.Kind != "" {
		g.common = commonWait(g.common, a.Wait, g.Objects)
	}
	g.Wait = waitOfSome(g.common, g.Members)
}

// waitOfSome returns the wait of some goroutines or tasks, from that of a group
// which may have had more. It is nil if that says nothing of a single one.
func waitOfSome(whole *stack.Wait, members int) *stack.Wait {
	if whole == nil || whole.Objects <= members {
		return whole
	}
	needsNoIdentity := whole.Type != "" || whole.Kind == stack.WaitSelect || whole.Kind == stack.WaitSocket && whole.Remote != ""
	if members == 1 && !needsNoIdentity {
		return nil
	}
	part := *whole
	part.Objects = members
	part.Among = nil
	// A saved dump has the words for the whole group.
	part.Object = ""
	return &part
}

// threadName returns the name of an actor's thread, unless that is only the process's.
func threadName(a *Actor) string {
	switch t := a.Thread; {
	case t == nil:
		return ""
	case t.RuntimeName != "":
		return t.RuntimeName
	case t.Name != a.Process.Name:
		return t.Name
	}
	return ""
}
