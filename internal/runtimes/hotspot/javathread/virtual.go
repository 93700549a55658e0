package javathread

import (
	"context"
	"errors"
	"slices"
	"time"

	"gostack/internal/runtimes/hotspot/heap"
)

// No list of the VM's has the virtual threads. The JDK keeps them in sets, one
// for each container such as an executor, for the sake of its own thread dumps.

const (
	containersClass = "jdk.internal.vm.ThreadContainers"
	mapClass        = concurrent + "ConcurrentHashMap"
	nodeClass       = mapClass + "$Node"

	// binsAtOnce is how much of a set is read in one view, which no collection may disturb.
	binsAtOnce = 256
	// maxBins is room for some ten million threads, and maxChain bounds the entries of one bin.
	maxBins, maxChain = 1 << 24, 1 << 8
	maxContainers     = 1 << 16
	// leastSpare is how long each step of a listing may wait for the collector, even in a profile.
	leastSpare = 50 * time.Millisecond
	// maxForked bounds the threads below one owner of structured scopes.
	maxForked = 1 << 20
)

var (
	errUntracked = errors.New("only the virtual threads of executors and scopes are listed, since jdk.trackAllThreads is false")
	errUnlisted  = errors.New("its virtual threads that are not on a carrier are left out: the JDK's list of them was not found")
	errRestless  = errors.New("some of its virtual threads are left out: its collector kept moving them")
)

// virtualClasses are those through which the virtual threads are found. They are nil until needed.
type virtualClasses struct{ thread, virtual, containers *heap.Class }

// virtualThreads is an index of the virtual threads, from about one epoch.
type virtualThreads struct {
	epoch heap.Epoch
	byID  map[uint64]heap.Object
	// byLocked has the thread that has left its carrier with each object on its lock stack.
	byLocked map[heap.Object]heap.Object
}

// HasTasks reports whether the program has made a virtual thread.
func (r *Reader) HasTasks() bool {
	c := &r.classes
	if c.virtual != nil || c.thread == nil || !r.layout.current.Found {
		return c.virtual != nil
	}
	v := r.heap.Look()
	defer v.Forget()
	virtual := v.Subclass(v.Subclass(c.thread, "java.lang.BaseVirtualThread"), virtualClass)
	if v.StaticRef(virtual, "VTHREAD_SCOPE") != 0 {
		c.virtual = virtual
	}
	return c.virtual != nil
}

// eachVirtual calls read with the virtual threads, a few to a view. It calls keep
// after each view that was steady, and otherwise reads those threads again.
func (r *Reader) eachVirtual(ctx context.Context, read func(*heap.View, []heap.Object), keep func()) error {
	if r.classes.containers == nil {
		v := r.heap.Look()
		r.classes.containers = v.Find(r.classes.virtual, containersClass)
		v.Forget()
	}
	walk := setWalk{Reader: r}
	// A long list may meet many collections, so each step has time to wait for one.
	spare := r.spare
	defer func() { r.spare = spare }()
	for !walk.done && ctx.Err() == nil {
		r.spare = max(spare, leastSpare)
		var next setWalk
		steady := r.settle(func(v *heap.View) {
			next = walk
			var threads []heap.Object
			next.advance(v, func(thread heap.Object) { threads = append(threads, thread) })
			read(v, threads)
		})
		if !steady {
			return errRestless
		}
		keep()
		walk = next
	}
	return walk.gap
}

// A setWalk is a position in the sets of virtual threads.
type setWalk struct {
	*Reader
	// tables are those of the sets, as they were in epoch.
	tables []heap.Object
	epoch  heap.Epoch
	table  int
	bin    uint64
	done   bool
	// gap says which threads no set has.
	gap error
}

func (w *setWalk) advance(v *heap.View, each func(heap.Object)) {
	if w.tables == nil || w.epoch != v.Epoch() || v.Concurrent() {
		w.tables, w.gap = w.findTables(v)
		w.epoch = v.Epoch()
	}
	if w.table == 0 && w.bin == 0 {
		for _, thread := range w.currentRoster().members {
			eachForked(v, v.Held(thread.addr, w.layout.object), each)
		}
	}
	for room := uint64(binsAtOnce); room > 0 && w.table < len(w.tables); {
		length := min(v.Length(w.tables[w.table]), maxBins)
		end := min(w.bin+room, length)
		keysOf(v, w.tables[w.table], w.bin, end, func(thread heap.Object) {
			if v.ClassOf(thread).Is(virtualClass) {
				each(thread)
			}
			eachForked(v, thread, each)
		})
		room -= min(room, max(end, w.bin+1)-w.bin)
		w.bin = end
		if end == length {
			w.table++
			w.bin = 0
		}
	}
	w.done = w.table >= len(w.tables)
}

// findTables returns those of the root container's set, and of the others that are registered.
func (r *Reader) findTables(v *heap.View) (tables []heap.Object, gap error) {
	root := v.StaticRef(r.classes.containers, "ROOT_CONTAINER")
	if root == 0 {
		return nil, errUnlisted
	}
	rooted := v.StaticRef(v.ClassOf(root), "VTHREADS")
	if rooted == 0 {
		gap = errUntracked
	}
	tables = tablesOf(v, rooted)
	for _, registry := range tablesOf(v, v.StaticRef(r.classes.containers, "CONTAINER_REGISTRY")) {
		keysOf(v, registry, 0, min(v.Length(registry), maxContainers), func(weak heap.Object) {
			tables = append(tables, tablesOf(v, threadsOf(v, v.Ref(weak, "java.lang.ref.Reference", "referent")))...)
		})
	}
	return tables, gap
}

// eachForked calls each with the virtual threads of a thread's structured scopes, and
// with those of theirs. Only its owner leads to such a scope.
func eachForked(v *heap.View, owner heap.Object, each func(heap.Object)) {
	if v.Ref(owner, threadClass, "headStackableScopes") == 0 {
		return
	}
	seen := map[heap.Object]bool{}
	for owners := []heap.Object{owner}; len(owners) > 0; owners = owners[1:] {
		scope := v.Ref(owners[0], threadClass, "headStackableScopes")
		for ; scope != 0 && !seen[scope] && len(seen) < maxForked; scope = v.Ref(scope, "jdk.internal.vm.StackableScope", "previous") {
			seen[scope] = true
			for _, table := range tablesOf(v, threadsOf(v, scope)) {
				keysOf(v, table, 0, min(v.Length(table), maxForked), func(thread heap.Object) {
					if !seen[thread] && v.ClassOf(thread).Is(virtualClass) {
						seen[thread] = true
						owners = append(owners, thread)
						each(thread)
					}
				})
			}
		}
	}
}

// threadsOf returns the set of a container, or 0.
func threadsOf(v *heap.View, container heap.Object) heap.Object {
	const flock = "jdk.internal.misc.ThreadFlock"
	return v.Ref(container, concurrent+"ThreadPerTaskExecutor", "threads") |
		v.Ref(container, "jdk.internal.vm.SharedThreadContainer", "virtualThreads") |
		v.Ref(v.Ref(container, flock+"$ThreadContainerImpl", "flock"), flock, "threads")
}

// tablesOf returns the table of a concurrent set, and the one that it is growing into.
func tablesOf(v *heap.View, set heap.Object) []heap.Object {
	whole := v.Ref(set, mapClass+"$CollectionView", "map")
	var tables []heap.Object
	for _, field := range [...]string{"table", "nextTable"} {
		if table := v.Ref(whole, mapClass, field); table != 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

// keysOf calls each with the keys in some bins of a table.
func keysOf(v *heap.View, table heap.Object, from, to uint64, each func(heap.Object)) {
	for bin := from; bin < to; bin++ {
		node := v.Element(table, bin)
		if first := v.Ref(node, mapClass+"$TreeBin", "first"); first != 0 {
			node = first
		}
		for i := 0; i < maxChain && node != 0; i++ {
			if key := v.Ref(node, nodeClass, "key"); key != 0 {
				each(key)
			}
			node = v.Ref(node, nodeClass, "next")
		}
	}
}

// virtualIndex returns an index that is not older than a view, unless that has taken too long already.
func (r *Reader) virtualIndex(v *heap.View) *virtualThreads {
	if r.virtual != nil && (r.virtual.epoch == v.Epoch() || r.indexing >= patience) {
		return r.virtual
	}
	index := &virtualThreads{epoch: v.Epoch(), byID: map[uint64]heap.Object{}, byLocked: map[heap.Object]heap.Object{}}
	r.virtual = index
	if r.round.Repeated || !r.HasTasks() {
		return index
	}
	start := time.Now()
	// Each entry is checked when it is used, so one that is wrong or missing only leaves an owner unknown.
	_ = r.eachVirtual(context.Background(), func(v *heap.View, threads []heap.Object) {
		for _, thread := range threads {
			index.byID[idOf(v, thread)] = thread
			for _, locked := range frozenLocks(v, thread) {
				noteOwner(index.byLocked, locked, thread)
			}
		}
	}, func() {})
	r.indexing += time.Since(start)
	return index
}

// virtualByID returns the virtual thread that has an id, or 0.
func (r *Reader) virtualByID(v *heap.View, id uint64) heap.Object {
	thread := v.Again(r.virtualIndex(v).byID[id])
	if idOf(v, thread) != id {
		return 0
	}
	return thread
}

// virtualOwner returns the virtual thread that a monitor's owner stands for, or 0.
func (r *Reader) virtualOwner(v *heap.View, owner uint64, object heap.Object) heap.Object {
	if owner != anonymous {
		return r.virtualByID(v, owner)
	}
	thread := v.Again(r.virtualIndex(v).byLocked[object])
	if object == 0 || !slices.Contains(frozenLocks(v, thread), object) {
		return 0
	}
	return thread
}
