package golang

import (
	"context"
	"slices"
	"time"

	"gostack/internal/format/elffile"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/target/trace"
	"gostack/internal/waitgraph"
	"gostack/internal/waits"
)

// explains reports whether this round's goroutines are to have their waits.
func (p *plug) explains() bool { return p.round.Tasks && !p.round.Repeated }

func (p *plug) openWaits() *goroutine.Waits {
	reader, err := p.view.Load().OpenWaits()
	if err != nil {
		p.process.Note("what its goroutines wait on is not shown: " + err.Error())
	}
	return reader
}

// readBatch reads some goroutines, with their waits if those are wanted.
func (p *plug) readBatch(from *view, addrs []uint64) []goroutine.Reading {
	if p.explains() && p.waits() != nil {
		return p.waits().ReadBatch(addrs)
	}
	return from.ReadBatch(addrs)
}

// WaitOf implements runtimes.Runtime.
func (p *plug) WaitOf(tid int) runtimes.ThreadWait { return p.threadWaits[tid] }

// An explainer gives the goroutines of one scan their waits.
type explainer struct {
	scan *scan
	// reader is nil if the runtime's waits cannot be read.
	reader *goroutine.Waits
	// listing has every goroutine that was handed on.
	listing *listing
	fields  fieldNamer
	// queues has the goroutines that wait for locks.
	queues map[queueKey]*queue
	// byThread has the wait of each goroutine that has a thread, which may be nil.
	byThread map[int]*waits.RuntimeWait
	// mayAct is set once there is a goroutine that the graph of waits will take to be free.
	mayAct  bool
	damaged bool
}

// A queue is the goroutines that wait for one lock in one way. They share their wait.
type queue struct {
	wait    waits.RuntimeWait
	waiters []goroutine.Mark
}

type queueKey struct {
	kind goroutine.BlockKind
	addr uint64
}

// lock returns the address that the code passes to Lock.
func (k queueKey) lock() uint64 {
	if k.kind == goroutine.OnOnce {
		return k.addr + goroutine.OnceMutex
	}
	return k.addr
}

func isLock(kind goroutine.BlockKind) bool {
	return slices.Contains([]goroutine.BlockKind{goroutine.OnMutex, goroutine.OnReadLock, goroutine.OnWriteLock, goroutine.OnReaders, goroutine.OnOnce}, kind)
}

func newExplainer(s *scan) *explainer {
	e := &explainer{
		scan: s, reader: s.plug.waits(), listing: &listing{plug: s.plug}, fields: fieldNamer{module: s.plug.module},
		queues: map[queueKey]*queue{}, byThread: map[int]*waits.RuntimeWait{},
	}
	if e.reader != nil {
		e.reader.ForgetTimers()
	}
	return e
}

// blockOf returns what the goroutine of the scan's latest walk is parked on.
func (e *explainer) blockOf(r *goroutine.Reading, known *knownStack) goroutine.Block {
	if e.reader == nil {
		return goroutine.Block{}
	}
	block, err := e.reader.BlockedOn(r, known.site, e.scan.found.Steps)
	if err != nil && !e.damaged {
		e.damaged = true
		e.scan.process.Note("what some goroutines wait on is not shown: " + err.Error())
	}
	return block
}

// explain gives the goroutine of the scan's latest walk its wait.
func (e *explainer) explain(task *runtimes.Task, r *goroutine.Reading, known *knownStack) {
	task.Idle = known.ofRuntime && r.ID != mainGoroutine
	if task.Idle {
		return
	}
	switch block := e.blockOf(r, known); {
	case block.Kind == goroutine.NotKnown, block.Kind == goroutine.Forever:
	case block.Kind == goroutine.OnFile:
		task.Wait = e.fileWait(block, r.Mark())
	case isLock(block.Kind):
		q := e.queueFor(block)
		q.waiters = append(q.waiters, r.Mark())
		task.Wait = &q.wait
	default:
		task.Wait = &waits.RuntimeWait{Wait: waitOf(block, e.scan.plug.now())}
		task.Object = objectOf(block)
		if block.Addr != 0 {
			e.fields.name(&task.Wait.Wait.Resource)
		}
	}
}

func (e *explainer) fileWait(block goroutine.Block, waiter goroutine.Mark) *waits.RuntimeWait {
	file := &waits.Polled{FD: block.Descriptor, Direction: waits.Reading}
	if block.Writes {
		file.Direction = waits.Writing
	}
	listed := e.listing
	return &waits.RuntimeWait{
		Wait: waitOf(block, e.scan.plug.now()), Descriptor: file, Exclusive: true,
		Unmoved: func() bool { return listed.stillUnmoved(waiter) },
	}
}

func (e *explainer) queueFor(block goroutine.Block) *queue {
	key := queueKey{kind: block.Kind, addr: block.Addr}
	q := e.queues[key]
	if q == nil {
		q = &queue{wait: waits.RuntimeWait{Wait: waitOf(block, 0), Need: waitgraph.All}}
		e.fields.name(&q.wait.Wait.Resource)
		e.queues[key] = q
	}
	return q
}

// remember notes a goroutine that is about to be handed on.
func (e *explainer) remember(task *runtimes.Task, g *goroutine.G, known *knownStack) {
	walked := task.Trace
	if known != nil {
		walked = known.whole
	}
	e.listing.all = append(e.listing.all, listed{mark: g.Mark(), walked: walked, shown: task.Trace})
	task.Watcher = e.listing

	wait := task.Wait
	if task.Object != 0 {
		wait = nil
	}
	if task.TID != 0 {
		e.byThread[task.TID] = wait
	} else if wait == nil && !task.Idle {
		e.mayAct = true
	}
}

// finish finds the holders of the locks, and says what each thread waits on.
func (e *explainer) finish(ctx context.Context) {
	e.listing.finished = time.Now()
	p := e.scan.plug
	if len(e.queues) > 0 && p.module.File.Go().HasFuncData() {
		e.findHolders(ctx)
	}
	p.threadWaits = map[int]runtimes.ThreadWait{}
	// Idle threads matter only where the goroutines alone decide whether the process can act.
	if e.reader != nil && ctx.Err() == nil && !e.mayAct && !e.reader.TimerMayStartGoroutine() {
		for tid, idle := range p.idleThreads {
			p.threadWaits[tid] = runtimes.ThreadWait{Idle: idle}
		}
	}
	// A thread that C has locked a mutex on is stuck while its goroutine is.
	for tid, wait := range e.byThread {
		p.threadWaits[tid] = runtimes.ThreadWait{Wait: wait}
	}
}

// A listing is the goroutines of one scan, for later looks at them.
type listing struct {
	plug     *plug
	all      []listed
	finished time.Time
	// progress has the goroutines that --watch has seen run, by id.
	progress map[uint64]watched
}

type listed struct {
	mark goroutine.Mark
	// shown is the part of walked that --depth leaves.
	walked, shown *trace.Trace
}

// confirmAfter is the least time between the two looks that a verdict rests
// on. Its holders are only probable, so a wait must also have lasted.
const confirmAfter = 50 * time.Millisecond

// stillUnmoved is the second look of a verdict.
func (l *listing) stillUnmoved(marks ...goroutine.Mark) (unmoved bool) {
	time.Sleep(time.Until(l.finished.Add(confirmAfter)))
	// A look that fails confirms nothing.
	_ = elffile.Guard(func() {
		unmoved = !slices.ContainsFunc(marks, goroutine.Mark.Running) && slices.Equal(l.plug.view.Load().Marks(marks), marks)
	})
	return unmoved
}
